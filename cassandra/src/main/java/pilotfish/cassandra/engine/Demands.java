package pilotfish.cassandra.engine;

import java.util.List;
import java.util.Map;

/**
 * What an engine must have before it is given a search, since it would not refuse the search for the lack of it.
 *
 * @param versions the {@code index_version} of each index that is so new that an engine may hold its predecessor
 * @param extensions those whose members an older engine would ignore
 * @param mustBePinned whether to refuse an engine that might answer from another index
 */
public record Demands(Map<String, String> versions, List<Demands.Extension> extensions, boolean mustBePinned) {
    /** The extensions that the coordinator cannot always stand in for. */
    public enum Extension {
        TEXT("full-text search"),
        HYBRID("RRF()"),
        PAGING("'paged', or PER PARTITION LIMIT without reading rows");

        final String purpose;

        Extension(String purpose) {
            this.purpose = purpose;
        }
    }
}
