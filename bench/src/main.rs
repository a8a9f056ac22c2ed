//! The benchmark, on the system allocator.

fn main() -> anyhow::Result<()> {
    ctlpool_bench::main()
}
