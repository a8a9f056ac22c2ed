//! Settings from TOML, JSON and the environment.

use std::time::Duration;

use ctlpool::{Builder, Config, Growth, Queue, Saturation};

fn every_field() -> Config {
    let mut config = Config::default();
    (config.core_threads, config.max_threads) = (Some(2), Some(8));
    config.keep_alive = Some(Duration::from_secs(90));
    config.allow_core_timeout = Some(true);
    config.queue = Some(Queue::Bounded(1000));
    config.growth = Some(Growth::ThreadsFirst);
    config.on_saturation = Some(Saturation::CallerRuns);
    config.name = Some("Resize".into());
    config.stack_size = Some(262_144);
    config.cancel_delayed_on_shutdown = Some(false);
    config
}

#[track_caller]
fn assert_has_every_field(config: Config) {
    assert_eq!(format!("{config:?}"), format!("{:?}", every_field()));
}

fn from_toml(text: &str) -> Config {
    toml::from_str(text).unwrap()
}

#[test]
fn toml_loads_however_it_is_saved_or_typed() {
    let plain = r#"core_threads = 2
        max_threads = 8
        keep_alive = "1m 30s"
        allow_core_timeout = true
        queue = 1000
        growth = "threads_first"
        on_saturation = "caller_runs"
        name = "Resize"
        stack_size = 262144
        cancel_delayed_on_shutdown = false"#;
    let typed = r#"Core-Threads=2
        MAX_THREADS = " 8 "
        keepAlive = " 1 M  30 S"
        allow-core-timeout = "TRUE"
        Queue = "1_000"
        growth = "ThreadsFirst"
        "on saturation" = 'CALLER-RUNS '
        name = "Resize"
        stack_size = 262_144
        cancel_delayed_on_shutdown = "No""#;
    let from_windows = format!("\u{feff}{}\r\n", plain.replace('\n', "\r\n"));
    for text in [plain, typed, &from_windows] {
        assert_has_every_field(from_toml(text));
    }
}

#[test]
fn json_loads_and_a_null_leaves_a_field_unset() {
    let text = r#"{"coreThreads": 2, "maxThreads": 8, "keepAlive": "90s", "allowCoreTimeout": true,
        "queue": 1000, "growth": "threads-first", "onSaturation": "CallerRuns", "name": "Resize",
        "stackSize": 262144, "cancelDelayedOnShutdown": false}"#;
    assert_has_every_field(serde_json::from_str(text).unwrap());
    let unset: Config = serde_json::from_str(r#"{"queue": null}"#).unwrap();
    assert_eq!(unset.queue, None);
}

#[test]
fn the_environment_loads_although_all_its_values_are_text() {
    let variables = [
        ("PATH", "/bin"),
        ("POOL_CORE_THREADS", "2"),
        ("POOL_MAX_THREADS", "8\r"),
        ("POOL_KEEP_ALIVE", "1m30s"),
        ("POOL_ALLOW_CORE_TIMEOUT", "1"),
        ("POOL_QUEUE", "1000"),
        ("POOL_GROWTH", "THREADS_FIRST"),
        ("POOL_ON_SATURATION", "caller runs"),
        ("POOL_NAME", "Resize"),
        ("POOL_STACK_SIZE", "262144"),
        ("POOL_CANCEL_DELAYED_ON_SHUTDOWN", "false"),
    ];
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
    assert_has_every_field(envy::prefixed("POOL_").from_iter(variables).unwrap());
}

#[test]
fn each_name_of_a_value_is_known() {
    assert_eq!(from_toml("queue = 'Hand-Off'").queue, Some(Queue::Handoff));
    assert_eq!(
        from_toml("queue = 'UNBOUNDED'").queue,
        Some(Queue::Unbounded)
    );
    assert_eq!(
        from_toml("growth = 'QueueFirst'").growth,
        Some(Growth::QueueFirst)
    );
    assert_eq!(
        from_toml("keep_alive = 'Never'").keep_alive,
        Some(Duration::MAX)
    );
    assert_eq!(from_toml("keep_alive = 0").keep_alive, Some(Duration::ZERO));
    for name in ["Abort", "CallerRuns", "Discard", "DiscardOldest", "Block"] {
        let policy = from_toml(&format!("on_saturation = '{name}'")).on_saturation;
        assert_eq!(format!("{:?}", policy.unwrap()), name);
    }
}

#[test]
fn an_error_names_the_field_the_value_and_the_choices() {
    let cases: [(&str, &[&str]); 11] = [
        (
            r#""max_thread": 1"#,
            &["`max_thread`", "`max_threads`", "`stack_size`"],
        ),
        (
            r#""queue": "big""#,
            &[r#"queue is "big""#, "unbounded", "handoff"],
        ),
        (r#""queue": 0"#, &[r#"queue is "0""#, "handoff"]),
        (r#""queue": 1.000"#, &[r#"queue is "1.0""#]),
        (r#""queue": [1]"#, &["queue to be", "unbounded"]),
        (
            r#""on_saturation": "drop""#,
            &[r#"on_saturation is "drop""#, "discard_oldest"],
        ),
        (
            r#""growth": "fast""#,
            &[r#"growth is "fast""#, "threads_first"],
        ),
        (
            r#""keep_alive": 60"#,
            &[r#"keep_alive is "60""#, "units", "1m 30s"],
        ),
        (
            r#""core_threads": -1"#,
            &[r#"core_threads is "-1""#, "whole number"],
        ),
        (
            r#""allow_core_timeout": 2"#,
            &["allow_core_timeout is", "true or false"],
        ),
        (r#""name": "a", "NAME": "b""#, &["duplicate field `name`"]),
    ];
    for (fields, expected) in cases {
        let error = serde_json::from_str::<Config>(&format!("{{{fields}}}")).unwrap_err();
        let message = error.to_string();
        assert!(
            expected.iter().all(|part| message.contains(part)),
            "{message}"
        );
    }
}

#[test]
fn the_builder_gets_what_is_set_and_keeps_its_defaults_for_the_rest() {
    let by_hand = Builder::default()
        .core_threads(2)
        .max_threads(8)
        .keep_alive(Duration::from_secs(90))
        .allow_core_timeout(true)
        .queue(Queue::Bounded(1000))
        .growth(Growth::ThreadsFirst)
        .on_saturation(Saturation::CallerRuns)
        .name("Resize")
        .stack_size(262_144);
    for (config, expected) in [
        (every_field(), by_hand),
        (from_toml(""), Builder::default()),
    ] {
        assert_eq!(
            format!("{:?}", Builder::from(config)),
            format!("{expected:?}")
        );
    }
    let clash = Builder::from(from_toml("core_threads = 3\nmax_threads = 2")).build();
    assert!(clash.unwrap_err().to_string().contains("max_threads is 2"));
}

#[test]
fn a_flattened_config_loads_in_any_usual_spelling_beside_other_keys() {
    #[derive(serde::Deserialize)]
    struct Service {
        port: u16,
        #[serde(flatten)]
        pool: Config,
    }
    for key in [
        "max_threads",
        "max-threads",
        "MAX_THREADS",
        "maxThreads",
        "Max Threads",
        "Max-threads",
    ] {
        let service: Service =
            toml::from_str(&format!("port = 80\nother = 1\n'{key}' = 8")).unwrap();
        assert_eq!(
            (service.port, service.pool.max_threads),
            (80, Some(8)),
            "{key}"
        );
    }
}

#[test]
fn a_time_that_is_unclear_or_too_long_is_an_error() {
    let time = |text| {
        toml::from_str::<Config>(&format!("keep_alive = '{text}'")).map(|config| config.keep_alive)
    };
    let too_long = [
        "18446744073709551615s 1000ms",
        "18446744073709551615s 999999999ns 1ns",
    ];
    for text in ["1 30s", "1m 3 0s", "", "5"].into_iter().chain(too_long) {
        assert!(
            time(text)
                .unwrap_err()
                .message()
                .starts_with("keep_alive is"),
            "{text}"
        );
    }
    for (text, millis) in [
        ("1 000ms", 1000),
        ("1 m 30 s", 90_000),
        ("1m30s", 90_000),
        ("1.5s", 1500),
        ("0", 0),
    ] {
        assert_eq!(
            time(text).unwrap(),
            Some(Duration::from_millis(millis)),
            "{text}"
        );
    }
}

#[test]
fn an_error_offers_only_values_that_work() {
    let error = toml::from_str::<Config>("max_threads = 'auto'").unwrap_err();
    assert_eq!(
        error.message(),
        r#"max_threads is "auto", but must be a whole number, 1 or more"#
    );
    assert_eq!(from_toml("queue = ' Elastic'").queue, Some(Queue::Elastic));
}

#[test]
fn a_stack_size_of_zero_is_the_default_stack() {
    let pool = Builder::from(from_toml("stack_size = 0")).build().unwrap();
    let large = pool.submit(|| std::hint::black_box(&mut [1_u8; 512 << 10]).len());
    assert_eq!(large.unwrap().join().unwrap(), 512 << 10);
}
