//! Arithmetic on times that cannot panic.

use core::time::Duration;

/// As `Duration::saturating_sub`, up to 584 years. That one would link the panic handler.
pub(crate) fn minus(longer: Duration, shorter: Duration) -> Duration {
    let nanos = longer.as_nanos().saturating_sub(shorter.as_nanos());
    Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
}
