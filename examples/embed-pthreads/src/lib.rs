//! A no_std executor on pthreads, built on ctlpool-core.
