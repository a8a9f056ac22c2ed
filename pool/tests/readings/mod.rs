//! A `metrics` recorder that keeps what it is told.

#![allow(dead_code, reason = "each test uses a part")]

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use metrics::{
    Counter, CounterFn, Gauge, GaugeFn, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder,
    SharedString, Unit,
};

/// Every sample of a histogram, or every value that a counter or a gauge has had.
#[derive(Default)]
struct Series {
    samples: Mutex<Vec<f64>>,
    panics: bool,
}

impl Series {
    fn push(&self, next: impl FnOnce(f64) -> f64) {
        let mut samples = self.samples.lock().unwrap();
        let value = next(samples.last().copied().unwrap_or(0.0));
        samples.push(value);
        drop(samples);
        if self.panics {
            std::panic::resume_unwind(Box::new("planned"));
        }
    }
}

impl HistogramFn for Series {
    fn record(&self, value: f64) {
        self.push(|_| value);
    }
}

impl CounterFn for Series {
    fn increment(&self, value: u64) {
        self.push(|last| last + value as f64);
    }

    fn absolute(&self, value: u64) {
        self.push(|_| value as f64);
    }
}

impl GaugeFn for Series {
    fn increment(&self, value: f64) {
        self.push(|last| last + value);
    }

    fn decrement(&self, value: f64) {
        self.push(|last| last - value);
    }

    fn set(&self, value: f64) {
        self.push(|_| value);
    }
}

/// A series is named as in `ctlpool_rejected_total pool=p reason=saturated`.
#[derive(Default)]
pub struct Readings {
    by_name: Mutex<BTreeMap<String, Arc<Series>>>,
    pub descriptions: Mutex<BTreeMap<String, (Option<Unit>, String)>>,
    panics: bool,
}

impl Readings {
    /// One whose series panic after each update.
    pub fn panicking() -> Self {
        Self {
            panics: true,
            ..Self::default()
        }
    }

    pub fn names(&self) -> Vec<String> {
        self.by_name.lock().unwrap().keys().cloned().collect()
    }

    pub fn samples(&self, name: &str) -> Vec<f64> {
        let series = Arc::clone(self.by_name.lock().unwrap().get(name).expect(name));
        series.samples.lock().unwrap().clone()
    }

    /// What a counter or a gauge reads.
    pub fn value(&self, name: &str) -> f64 {
        self.samples(name).pop().unwrap_or(0.0)
    }

    /// Forgets the series whose names contain `part`, as an exporter does with idle ones.
    pub fn evict(&self, part: &str) {
        (self.by_name.lock().unwrap()).retain(|name, _| !name.contains(part));
    }

    fn register(&self, key: &Key) -> Arc<Series> {
        let labels = key
            .labels()
            .map(|label| format!(" {}={}", label.key(), label.value()));
        let name = key.name().to_owned() + &String::from_iter(labels);
        let new = || {
            Arc::new(Series {
                panics: self.panics,
                ..Series::default()
            })
        };
        Arc::clone(self.by_name.lock().unwrap().entry(name).or_insert_with(new))
    }

    fn describe(&self, name: KeyName, unit: Option<Unit>, text: SharedString) {
        let mut descriptions = self.descriptions.lock().unwrap();
        descriptions.insert(name.as_str().to_owned(), (unit, text.into_owned()));
    }
}

impl Recorder for Readings {
    fn describe_counter(&self, name: KeyName, unit: Option<Unit>, text: SharedString) {
        self.describe(name, unit, text);
    }

    fn describe_gauge(&self, name: KeyName, unit: Option<Unit>, text: SharedString) {
        self.describe(name, unit, text);
    }

    fn describe_histogram(&self, name: KeyName, unit: Option<Unit>, text: SharedString) {
        self.describe(name, unit, text);
    }

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.register(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.register(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.register(key))
    }
}

/// Installs one as the global recorder, unless that has been done.
pub fn global() -> &'static Readings {
    static GLOBAL: std::sync::LazyLock<&Readings> = std::sync::LazyLock::new(|| {
        let readings: &Readings = Box::leak(Box::default());
        metrics::set_global_recorder(readings).unwrap();
        readings
    });
    &GLOBAL
}
