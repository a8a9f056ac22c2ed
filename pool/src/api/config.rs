//! A pool's settings from a file or the environment.

use std::fmt;
use std::time::Duration;

use ctlpool_core::Growth;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::Builder;
use crate::control::Queue;
use crate::runtime::Saturation;
use crate::sync::unchecked::LazyLock;

/// A pool's settings, to be read through serde from TOML, JSON, the environment or any other format
/// that describes itself. Each field is optional, and named as the [`Builder`]'s method.
///
/// Names of fields and of values match in any letter case, with or without `-`, `_` and spaces.
/// Numbers and booleans may come as text. An unknown field, or a wrong value, is an error that names
/// it and the choices. Whether the values suit each other is for [`Builder::build`] to say.
///
/// ```
/// let config: ctlpool::Config = toml::from_str(r#"
///     max_threads = 8
///     keep_alive = "1m 30s"
///     queue = 1000
///     on_saturation = "caller-runs"
/// "#)?;
/// let pool = ctlpool::Builder::from(config).name("resize").build()?;
/// assert_eq!(pool.keep_alive().as_secs(), 90);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// A number.
    pub core_threads: Option<usize>,
    /// A number.
    pub max_threads: Option<usize>,
    /// A time with its units, such as `"500ms"` or `"1m 30s"`, or `"never"`. `M` is minutes too.
    pub keep_alive: Option<Duration>,
    /// `true` or `false`.
    pub allow_core_timeout: Option<bool>,
    /// A bound, `"elastic"`, `"unbounded"` or `"handoff"`.
    pub queue: Option<Queue>,
    /// `"queue_first"` or `"threads_first"`.
    pub growth: Option<Growth>,
    /// `"abort"`, `"caller_runs"`, `"discard"`, `"discard_oldest"` or `"block"`.
    pub on_saturation: Option<Saturation>,
    /// Any text.
    pub name: Option<String>,
    /// A number of bytes. 0 is the default stack.
    pub stack_size: Option<usize>,
    /// `true` or `false`.
    pub cancel_delayed_on_shutdown: Option<bool>,
}

/// Lists the fields once, each with what its value may be, and how that is parsed. Every value is read as text,
/// which is all that the environment has.
macro_rules! fields {
    ($($field:ident: $choices:literal, $parse:expr;)*) => {
        const FIELDS: &[&str] = &[$(stringify!($field)),*];

        impl From<Config> for Builder {
            /// The builder's defaults hold for the fields that are not set.
            fn from(config: Config) -> Self {
                let Config { $($field),* } = config;
                let builder = Self::default();
                $(let builder = $field.into_iter().fold(builder, Self::$field);)*
                builder
            }
        }

        impl Config {
            fn read<'de, M: MapAccess<'de>>(&mut self, key: &str, map: &mut M) -> Result<(), M::Error> {
                $(if is_name(key, stringify!($field)) {
                    if self.$field.is_some() {
                        return Err(de::Error::duplicate_field(stringify!($field)));
                    }
                    self.$field = map.next_value_seed(Value(stringify!($field), $choices, $parse))?;
                    return Ok(());
                })*
                Err(de::Error::unknown_field(key, FIELDS))
            }
        }
    };
}

fields! {
    core_threads: "a whole number, 0 or more", parse_number;
    // It is for `build` to refuse 0, as a program may yet override it.
    max_threads: "a whole number, 1 or more", parse_number;
    keep_alive: r#"a time with its units, such as "500ms" or "1m 30s", or "never""#,
        |text| choose(text, &[("never", Duration::MAX)]).or_else(|| parse_time(&text.to_lowercase()));
    allow_core_timeout: "true or false", parse_boolean;
    queue: r#"a bound of 1 or more, "elastic", "unbounded" or "handoff""#,
        |text| choose(text, QUEUES).or(parse_number(text).filter(|&it| it > 0).map(Queue::Bounded));
    growth: r#""queue_first" or "threads_first""#, |text| choose(text, GROWTHS);
    on_saturation: r#""abort", "caller_runs", "discard", "discard_oldest" or "block""#,
        |text| choose(text, SATURATIONS);
    name: "text", |text| Some(text.to_owned());
    stack_size: "a whole number of bytes", parse_number;
    cancel_delayed_on_shutdown: "true or false", parse_boolean;
}

const QUEUES: &[(&str, Queue)] = &[
    ("elastic", Queue::Elastic),
    ("unbounded", Queue::Unbounded),
    ("handoff", Queue::Handoff),
];

const GROWTHS: &[(&str, Growth)] = &[
    ("queue_first", Growth::QueueFirst),
    ("threads_first", Growth::ThreadsFirst),
];

const SATURATIONS: &[(&str, Saturation)] = &[
    ("abort", Saturation::Abort),
    ("caller_runs", Saturation::CallerRuns),
    ("discard", Saturation::Discard),
    ("discard_oldest", Saturation::DiscardOldest),
    ("block", Saturation::Block),
];

fn parse_number(text: &str) -> Option<usize> {
    text.replace('_', "").parse().ok()
}

fn parse_boolean(text: &str) -> Option<bool> {
    match &*text.to_lowercase() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn parse_time(text: &str) -> Option<Duration> {
    // humantime joins the digits on both sides of a space, which is right only for thousands.
    let words = Vec::from_iter(text.split_whitespace());
    let joins_numbers = |pair: &[&str]| {
        let digits = pair[1].chars().take_while(char::is_ascii_digit).count();
        pair[0].ends_with(|last: char| last.is_ascii_digit() || last == '.')
            && ![0, 3].contains(&digits)
    };
    if words.is_empty() || words.windows(2).any(joins_numbers) {
        return None;
    }
    // humantime's own sum may panic on an overflow, so it gets one number and unit at a time.
    let letters = Vec::from_iter(text.chars());
    let mut parts =
        letters.chunk_by(|before, after| !before.is_alphabetic() || after.is_alphabetic());
    parts.try_fold(Duration::ZERO, |sum, part| {
        sum.checked_add(humantime::parse_duration(&String::from_iter(part)).ok()?)
    })
}

fn choose<T: Clone>(text: &str, names: &[(&str, T)]) -> Option<T> {
    let (_, value) = names.iter().find(|(name, _)| is_name(text, name))?;
    Some(value.clone())
}

fn is_name(text: &str, name: &str) -> bool {
    let is_gap = |letter: char| letter.is_whitespace() || "-_".contains(letter);
    (text.replace(is_gap, "")).eq_ignore_ascii_case(&name.replace(is_gap, ""))
}

/// Reads a field's value, given its name, its choices and its parser. A null leaves the field unset.
struct Value<T>(&'static str, &'static str, fn(&str) -> Option<T>);

impl<'de, T> DeserializeSeed<'de> for Value<T> {
    type Value = Option<T>;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<Option<T>, D::Error> {
        value.deserialize_any(self)
    }
}

impl<'de, T> Visitor<'de> for Value<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to be {}", self.0, self.1)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Option<T>, E> {
        let Self(field, choices, parse) = self;
        let wrong = || E::custom(format_args!("{field} is {text:?}, but must be {choices}"));
        parse(text.trim()).map(Some).ok_or_else(wrong)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Option<T>, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Option<T>, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Option<T>, E> {
        self.visit_str(&value.to_string())
    }

    /// With its point, so that `1.000` is refused rather than read as 1.
    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Option<T>, E> {
        self.visit_str(&format!("{value:?}"))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_none<E: de::Error>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, value: D) -> Result<Option<T>, D::Error> {
        self.deserialize(value)
    }
}

/// Under `#[serde(flatten)]` a struct gets only the keys that it lists, to the letter. So this has each field
/// in lower, upper, title, camel and sentence case, with each kind of gap.
static SPELLINGS: LazyLock<Vec<&'static str>> = LazyLock::new(|| {
    let mut spellings = Vec::new();
    for field in FIELDS {
        let title = |word: &str| word[..1].to_uppercase() + &word[1..];
        let titles = Vec::from_iter(field.split('_').map(title)).join("_");
        let camel = titles[..1].to_lowercase() + &titles[1..];
        let (lower, upper, sentence) = (field.to_lowercase(), field.to_uppercase(), title(field));
        for case in [lower, upper, titles, camel, sentence] {
            spellings.extend(["_", "-", " ", ""].map(|gap| &*case.replace('_', gap).leak()));
        }
    }
    spellings
});

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(settings: D) -> Result<Self, D::Error> {
        settings.deserialize_struct("Config", &SPELLINGS, Fields)
    }
}

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Config;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of a thread pool's settings")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Config, M::Error> {
        let mut config = Config::default();
        while let Some(key) = map.next_key::<String>()? {
            config.read(&key, &mut map)?;
        }
        Ok(config)
    }
}
