//! The running system: supervision, index life cycle and back-pressure.
