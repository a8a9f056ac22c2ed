//! The pools under test, behind common traits. `README.md` says how each is set up.

mod ctl;
mod name;
mod peers;
mod rayon;
mod ring;
mod traits;

pub use self::rayon::Rayon;
pub use name::PoolName;
pub use peers::Blocking;
pub use ring::Ring;
pub use traits::{Awaits, Pool, Scopes, Timers};
