package pilotfish.cassandra.engine;

import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.concurrent.ScheduledExecutors;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import pilotfish.cassandra.Settings;

/** A properties file with {@code primary_uri} and {@code secondary_uri}, whose changes take effect as the node runs. */
public final class EnginesFile {
    private static final Logger LOGGER = LoggerFactory.getLogger(EnginesFile.class);
    private static final String PRIMARY = "primary_uri";
    private static final String SECONDARY = "secondary_uri";

    private final Path file;
    private final Engines engines;
    private String lastProblem = "";

    EnginesFile(Path file, Engines engines) {
        this.file = file;
        this.engines = engines;
    }

    /** A bad file stops the node at start-up. Later it is logged, and the addresses stay as they were. */
    public static void follow(Path file, Engines engines) {
        EnginesFile source = new EnginesFile(file, engines);
        source.load();
        ScheduledExecutors.optionalTasks.scheduleWithFixedDelay(source::reload, 1, 1, TimeUnit.SECONDS);
    }

    void reload() {
        try {
            load();
            lastProblem = "";
        } catch (ConfigurationException e) {
            if (!e.getMessage().equals(lastProblem)) {
                LOGGER.warn("The addresses of Pilotfish stay as they were: {}", e.getMessage());
            }
            lastProblem = e.getMessage();
        }
    }

    private void load() {
        Properties properties = new Properties();
        try (Reader text = Files.newBufferedReader(file)) {
            properties.load(text);
        } catch (IOException | IllegalArgumentException e) {
            throw new ConfigurationException("Cannot read " + file + ": " + e);
        }
        // An editor that rewrites the file leaves it empty for a moment.
        if (properties.isEmpty() || !Set.of(PRIMARY, SECONDARY).containsAll(properties.keySet())) {
            throw new ConfigurationException(file + " must set " + PRIMARY + " or " + SECONDARY + ", and nothing else");
        }
        engines.use(Settings.uris(PRIMARY + " in " + file, properties.getProperty(PRIMARY, "")),
                Settings.uris(SECONDARY + " in " + file, properties.getProperty(SECONDARY, "")));
    }
}
