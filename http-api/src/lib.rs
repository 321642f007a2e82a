//! The HTTP routes, their JSON, TLS and the status page.
