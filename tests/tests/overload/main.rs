//! A pool at its worst moment: full, with thousands waiting, and with threads refused or slow to end.
//!
//! The soak under overload needs the optional features, and is in `pool/tests/`.

mod costs;
mod deadlines;
mod threads;
mod waiting;

use ctlpool_tests::prelude;
