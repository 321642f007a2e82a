//! Keys, filters and partitions around the vector index.
