//! Data sets and the measurements behind the bench commands.
