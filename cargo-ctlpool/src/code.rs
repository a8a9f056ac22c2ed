//! What a test's executable says of its code: whose each function is, and the line of an address.

use std::fs;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use anyhow::{Context, Result, anyhow};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use serde::{Deserialize, Serialize};

/// The function has a line of the user's workspace.
pub const USER: u8 = 1;
/// The function is where a lock waits. The first atomic that it touches is the lock.
pub const LOCK: u8 = 2;
/// The function has a fence in inline assembly, which the compiler does not instrument.
pub const FENCE: u8 = 4;
/// The function hands memory back to the global allocator.
pub const FREE: u8 = 8;
/// The function starts a panic's unwinding.
pub const PANIC: u8 = 16;
/// The function has a line of a crate that is neither the user's nor std's.
pub const DEPENDENCY: u8 = 32;

/// A call's return address is further than this from the start of its function.
const GRANULE: usize = 8;

const LOCKS: [&str; 6] = [
    "Mutex::lock_contended",
    "RwLock::read_contended",
    "RwLock::write_contended",
    "RawMutex::lock_slow",
    "RawRwLock::lock_exclusive_slow",
    "RawRwLock::lock_shared_slow",
];

/// The marks of each function, by address.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Map {
    start: usize,
    marks: Vec<u8>,
    /// Whether libtest runs the tests. If not, `main` is the one test.
    pub has_harness: bool,
}

impl Map {
    pub fn new(executable: &Path, workspace: &Path, has_harness: bool) -> Result<Self> {
        let bytes = fs::read(executable)?;
        let file = object::File::parse(&*bytes)?;
        let text = file.section_by_name(".text").context("it has no code")?;
        let (start, code) = (text.address() as usize, text.data()?);
        let lines = Lines::new(executable, workspace)?.owners(text.address(), text.size())?;

        let mut map = Self {
            start,
            marks: vec![0; code.len().div_ceil(GRANULE)],
            has_harness,
        };
        for symbol in file
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text)
        {
            let from = (symbol.address() as usize).wrapping_sub(start);
            let to = from.wrapping_add(symbol.size() as usize);
            let Some(body) = code.get(from..to) else {
                continue;
            };
            let name = plain_name(symbol.name()?);

            let first_at =
                |offset: usize| lines.partition_point(|line| line.0 < (start + offset) as u64);
            let has_line_of = |owner| {
                lines[first_at(from)..first_at(to)]
                    .iter()
                    .any(|line| line.1 == owner)
            };
            let marks = [
                (USER, has_line_of(Owner::User)),
                (DEPENDENCY, has_line_of(Owner::Dependency)),
                (LOCK, LOCKS.iter().any(|lock| name.ends_with(lock))),
                (PANIC, name.ends_with("rust_panic")),
                (FENCE, has_fence(body)),
                (
                    FREE,
                    name.ends_with("__rust_dealloc") || name.ends_with("__rust_realloc"),
                ),
            ];
            let marks = marks.iter().map(|&(mark, has)| mark * u8::from(has)).sum();
            map.marks[from.div_ceil(GRANULE)..to.div_ceil(GRANULE)].fill(marks);
        }
        Ok(map)
    }

    /// The marks of the function that `return_address` is in.
    #[inline(always)]
    pub fn marks(&self, return_address: usize) -> u8 {
        let granule = return_address.wrapping_sub(self.start + 1) / GRANULE;
        self.marks.get(granule).copied().unwrap_or(0)
    }
}

/// Whether libtest runs the executable's tests.
pub fn has_harness(executable: &Path) -> Result<bool> {
    let file = object::ReadCache::new(fs::File::open(executable)?);
    let file = object::File::parse(&file)?;
    let mut names = file.symbols().filter_map(|symbol| symbol.name().ok());
    Ok(names
        .any(|name| name.contains("test_main") && plain_name(name).starts_with("test::test_main")))
}

/// Looks for `mfence`, `lock not [..]` and `lock or [rsp..]`. Bytes that only resemble them cost
/// that function its stale loads, and raise no alarm.
fn has_fence(code: &[u8]) -> bool {
    memchr::memchr2_iter(0xf0, 0x0f, code).any(|at| match code[at..] {
        [0x0f, 0xae, 0xf0, ..] | [0xf0, 0x83, 0x0c | 0x4c, 0x24, ..] => true,
        [0xf0, 0x48 | 0x49, 0xf7, operand, ..] => operand >> 3 == 0b010,
        _ => false,
    })
}

/// A function's path without generic arguments, such as `std::sync::Mutex::lock`.
fn plain_name(symbol: &str) -> String {
    let name = format!("{:#}", rustc_demangle::demangle(symbol));
    // `<Type>::method` and `<Type as Trait>::method` both become `Type::method`.
    let (mut depth, mut is_trait) = (-i32::from(name.starts_with('<')), false);
    let mut plain = String::new();
    for letter in name.replace("->", "").chars() {
        match letter {
            '<' => depth += 1,
            '>' if depth == 0 => is_trait = false,
            '>' => depth -= 1,
            ' ' if depth == 0 => is_trait = true,
            _ if depth == 0 && !is_trait => plain.push(letter),
            _ => {}
        }
    }
    plain.replace("::::", "::").trim_end_matches(':').to_owned()
}

/// Whose source a line is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    User,
    Dependency,
    Std,
}

/// A call in progress, which may have been inlined.
#[derive(Clone, Debug)]
pub struct Frame {
    pub function: String,
    /// Such as `src/lib.rs:18`.
    pub line: String,
    pub owner: Owner,
}

/// The executable's debug information.
pub struct Lines {
    loader: Loader,
    workspace: PathBuf,
}

impl Lines {
    pub fn new(executable: &Path, workspace: &Path) -> Result<Self> {
        let loader = Loader::new(executable).map_err(|why| anyhow!("{why}"))?;
        Ok(Self {
            loader,
            workspace: workspace.to_owned(),
        })
    }

    /// The frames at `return_address`, the innermost first.
    pub fn frames(&self, return_address: u64) -> Vec<Frame> {
        let mut frames = Vec::new();
        let Some(address) = return_address.checked_sub(1) else {
            return frames;
        };
        let Ok(mut found) = self.loader.find_frames(address) else {
            return frames;
        };
        while let Ok(Some(frame)) = found.next() {
            let Some(addr2line::Location {
                file: Some(file),
                line: Some(line),
                ..
            }) = frame.location
            else {
                continue;
            };
            let name = frame
                .function
                .as_ref()
                .and_then(|name| name.raw_name().ok());
            let (owner, file) = self.shorten(file);
            frames.push(Frame {
                function: plain_name(&name.unwrap_or_default()),
                line: format!("{file}:{line}"),
                owner,
            });
        }
        // Without full debug information, only the symbol has the function's path.
        if let Some((outermost, symbol)) = frames.last_mut().zip(self.symbol(address)) {
            outermost.function = symbol;
        }
        frames
    }

    /// The name of the function or static that holds `address`.
    pub fn symbol(&self, address: u64) -> Option<String> {
        self.loader.find_symbol(address).map(plain_name)
    }

    /// The sorted addresses at which lines begin, but for std's.
    fn owners(&self, start: u64, size: u64) -> Result<Vec<(u64, Owner)>> {
        let rows = self
            .loader
            .find_location_range(start, start + size)
            .map_err(|why| anyhow!("{why}"))?;
        let mut last = ("", Owner::Std);
        let mut addresses = Vec::new();
        for (address, _, location) in rows {
            let file = location.file.unwrap_or_default();
            if file != last.0 {
                last = (file, self.shorten(file).0);
            }
            // Code that has no line is put down to the crate's first file.
            addresses.extend(
                (last.1 != Owner::Std && location.line.is_some()).then_some((address, last.1)),
            );
        }
        addresses.sort_unstable_by_key(|line| line.0);
        Ok(addresses)
    }

    /// Whose `file` is, and its path from the workspace or from its package.
    fn shorten<'a>(&self, file: &'a str) -> (Owner, &'a str) {
        // Cargo's home and its vendored crates may be inside the workspace.
        for (store, folders) in [("/registry/src/", 1), ("/git/checkouts/", 0)] {
            if let Some((_, rest)) = file.rsplit_once(store) {
                return (
                    Owner::Dependency,
                    rest.splitn(folders + 1, '/').last().unwrap_or(rest),
                );
            }
        }
        match Path::new(file)
            .strip_prefix(&self.workspace)
            .ok()
            .and_then(Path::to_str)
        {
            Some(inside) if inside.starts_with("vendor/") => (Owner::Dependency, inside),
            Some(inside) => (Owner::User, inside),
            None if file.starts_with("/rust/deps/") => (Owner::Std, file),
            None => match file.rsplit_once("library/") {
                Some((before, rest)) if before.contains("rust") => (Owner::Std, rest),
                _ => (Owner::Dependency, file),
            },
        }
    }
}

#[test]
fn names_lose_their_generic_arguments() {
    for (name, plain) in [
        (
            "<std::sync::Mutex<fn() -> u8>>::lock",
            "std::sync::Mutex::lock",
        ),
        ("std::sync::Mutex<T>::lock", "std::sync::Mutex::lock"),
        ("<a::Guard<T> as core::ops::Drop>::drop", "a::Guard::drop"),
        (
            "core::ptr::drop_in_place::<a::B<u8>>",
            "core::ptr::drop_in_place",
        ),
    ] {
        assert_eq!(plain_name(name), plain);
    }
}
