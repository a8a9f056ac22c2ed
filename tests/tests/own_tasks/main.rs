//! Tasks that use their own pool, and the ways in which such a pool ends.

mod dropping;
mod forks;
mod letting_go;
mod on_panic;
mod programs;
mod room;
mod scopes;
mod spawned;
mod stacks;
mod terminated;

use ctlpool_tests::prelude;
