//! One series in the recorder that was set when a pool was built.
//!
//! An exporter may evict a series that has been idle, and the handles that it gave out then lead
//! nowhere. So each use registers the series again. That is possible only where its recorder is the
//! current one, which a local recorder is not on a worker. There, the first handle is used.

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Level, Metadata, Recorder, Unit};

use crate::sync::unwind::contain;

const METADATA: Metadata<'static> = Metadata::new("ctlpool", Level::INFO, Some(module_path!()));

/// Tells recorders apart. `metrics` only lends them, so none can be kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RecorderId(usize);

impl RecorderId {
    pub(super) fn current() -> Self {
        metrics::with_recorder(Self::of)
    }

    fn of(recorder: &dyn Recorder) -> Self {
        Self((&raw const *recorder).addr())
    }
}

/// A counter, a gauge or a histogram.
pub(super) trait Kind {
    fn describe(recorder: &dyn Recorder, name: KeyName, unit: Unit, text: &'static str);

    fn register(recorder: &dyn Recorder, key: &Key) -> Self;
}

macro_rules! kind {
    ($kind:ty, $describe:ident, $register:ident) => {
        impl Kind for $kind {
            fn describe(recorder: &dyn Recorder, name: KeyName, unit: Unit, text: &'static str) {
                recorder.$describe(name, Some(unit), text.into());
            }

            fn register(recorder: &dyn Recorder, key: &Key) -> Self {
                recorder.$register(key, &METADATA)
            }
        }
    };
}

kind!(Counter, describe_counter, register_counter);
kind!(Gauge, describe_gauge, register_gauge);
kind!(Histogram, describe_histogram, register_histogram);

pub(super) struct Series<K> {
    key: Key,
    recorder: RecorderId,
    /// `None` if the recorder panicked.
    first: Option<K>,
}

impl<K: Kind> Series<K> {
    /// Registers it at once, so that it reads zero until it is used.
    pub(super) fn new(key: Key, unit: Unit, description: &'static str) -> Self {
        metrics::with_recorder(|recorder| {
            contain(|| K::describe(recorder, key.name_shared(), unit, description));
            Self {
                first: contain(|| K::register(recorder, &key)),
                recorder: RecorderId::of(recorder),
                key,
            }
        })
    }

    pub(super) fn update(&self, update: impl FnOnce(&K)) {
        contain(|| {
            metrics::with_recorder(|recorder| {
                if RecorderId::of(recorder) == self.recorder {
                    update(&K::register(recorder, &self.key));
                } else if let Some(first) = &self.first {
                    update(first);
                }
            });
        });
    }
}
