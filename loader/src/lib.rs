//! Files of embeddings to table rows.
