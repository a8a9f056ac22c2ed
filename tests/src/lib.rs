//! Black-box tests of ctlpool.
