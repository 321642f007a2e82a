//! What is known of each row, merged by write timestamp.
