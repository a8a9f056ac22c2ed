//! Arithmetic on times that cannot panic.

use core::time::Duration;

/// As `Duration::saturating_sub`, up to 584 years. That one would link the panic handler.
pub(crate) fn minus(longer: Duration, shorter: Duration) -> Duration {
    from_nanos(longer.as_nanos().saturating_sub(shorter.as_nanos()))
}

/// As `Duration::saturating_add`, likewise.
pub(crate) fn plus(first: Duration, second: Duration) -> Duration {
    from_nanos(first.as_nanos().saturating_add(second.as_nanos()))
}

/// As `Duration::saturating_mul`, likewise.
pub(crate) fn times(duration: Duration, count: usize) -> Duration {
    from_nanos(duration.as_nanos().saturating_mul(count as u128))
}

fn from_nanos(nanos: u128) -> Duration {
    Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
}
