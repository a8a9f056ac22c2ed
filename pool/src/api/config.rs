//! A pool's settings from a file or the environment.

use std::fmt;
use std::time::Duration;

use ctlpool_core::Growth;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::Builder;
use crate::runtime::{Queue, Saturation};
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

/// Lists the fields once, each with the syntax of its value.
macro_rules! fields {
    ($($field:ident: $parse:ident,)*) => {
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
                    self.$field = map.next_value_seed(Value(stringify!($field), $parse))?;
                    return Ok(());
                })*
                Err(de::Error::unknown_field(key, FIELDS))
            }
        }
    };
}

fields! {
    core_threads: NUMBER,
    max_threads: POSITIVE,
    keep_alive: TIME,
    allow_core_timeout: BOOLEAN,
    queue: QUEUE,
    growth: GROWTH,
    on_saturation: SATURATION,
    name: TEXT,
    stack_size: BYTES,
    cancel_delayed_on_shutdown: BOOLEAN,
}

/// What a value may be. Every value is read as text, which is all that the environment has.
struct Syntax<T> {
    choices: &'static str,
    parse: fn(&str) -> Option<T>,
}

const TEXT: Syntax<String> = Syntax {
    choices: "text",
    parse: |text| Some(text.to_owned()),
};

const NUMBER: Syntax<usize> = Syntax {
    choices: "a whole number, 0 or more",
    parse: |text| text.replace('_', "").parse().ok(),
};

/// It is for `build` to refuse 0, as a program may yet override it.
const POSITIVE: Syntax<usize> = Syntax {
    choices: "a whole number, 1 or more",
    ..NUMBER
};

const BYTES: Syntax<usize> = Syntax {
    choices: "a whole number of bytes",
    ..NUMBER
};

const BOOLEAN: Syntax<bool> = Syntax {
    choices: "true or false",
    parse: |text| match &*text.to_lowercase() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    },
};

const TIME: Syntax<Duration> = Syntax {
    choices: r#"a time with its units, such as "500ms" or "1m 30s", or "never""#,
    parse: |text| {
        choose(text, [("never", Duration::MAX)]).or_else(|| parse_time(&text.to_lowercase()))
    },
};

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

const QUEUE: Syntax<Queue> = Syntax {
    choices: r#"a bound of 1 or more, "elastic", "unbounded" or "handoff""#,
    parse: |text| {
        let bound = (NUMBER.parse)(text).filter(|&bound| bound > 0);
        let names = [
            ("elastic", Queue::Elastic),
            ("unbounded", Queue::Unbounded),
            ("handoff", Queue::Handoff),
        ];
        bound.map(Queue::Bounded).or_else(|| choose(text, names))
    },
};

const GROWTH: Syntax<Growth> = Syntax {
    choices: r#""queue_first" or "threads_first""#,
    parse: |text| {
        let names = [
            ("queue_first", Growth::QueueFirst),
            ("threads_first", Growth::ThreadsFirst),
        ];
        choose(text, names)
    },
};

const SATURATION: Syntax<Saturation> = Syntax {
    choices: r#""abort", "caller_runs", "discard", "discard_oldest" or "block""#,
    parse: |text| {
        let names = [
            ("abort", Saturation::Abort),
            ("caller_runs", Saturation::CallerRuns),
            ("discard", Saturation::Discard),
            ("discard_oldest", Saturation::DiscardOldest),
            ("block", Saturation::Block),
        ];
        choose(text, names)
    },
};

fn choose<T>(text: &str, names: impl IntoIterator<Item = (&'static str, T)>) -> Option<T> {
    let mut names = names.into_iter();
    names.find_map(|(name, value)| is_name(text, name).then_some(value))
}

fn is_name(text: &str, name: &str) -> bool {
    let is_gap = |letter: char| letter.is_whitespace() || "-_".contains(letter);
    (text.replace(is_gap, "")).eq_ignore_ascii_case(&name.replace(is_gap, ""))
}

/// Reads the value of the field that it names. A null leaves the field unset.
struct Value<T>(&'static str, Syntax<T>);

impl<'de, T> DeserializeSeed<'de> for Value<T> {
    type Value = Option<T>;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<Option<T>, D::Error> {
        value.deserialize_any(self)
    }
}

impl<'de, T> Visitor<'de> for Value<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to be {}", self.0, self.1.choices)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Option<T>, E> {
        let Self(field, Syntax { choices, parse }) = self;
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
    let title: fn(&str) -> String = |word| word[..1].to_uppercase() + &word[1..];
    let [lower, upper]: [fn(&str) -> String; 2] = [str::to_owned, str::to_uppercase];
    let cases = [
        (lower, lower),
        (upper, upper),
        (title, title),
        (lower, title),
        (title, lower),
    ];
    let mut spellings = Vec::new();
    for ((first, rest), gap) in cases
        .into_iter()
        .flat_map(|case| ["_", "-", " ", ""].map(|gap| (case, gap)))
    {
        for field in FIELDS {
            let words = (field.split('_').enumerate())
                .map(|(index, word)| if index == 0 { first(word) } else { rest(word) });
            spellings.push(&*Vec::from_iter(words).join(gap).leak());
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
