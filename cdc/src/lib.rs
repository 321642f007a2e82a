//! All reading over CQL: discovery, table scans and log tailing.
