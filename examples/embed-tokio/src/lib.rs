//! An elastic pool of tokio tasks, built on ctlpool-core.
