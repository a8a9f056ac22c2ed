use ctlpool_capi as _;

unsafe extern "C" {
    safe fn calls() -> i32;
}

#[unsafe(no_mangle)]
extern "C" fn no_alarm(_seconds: u32) -> u32 {
    0
}

fn main() {
    assert_eq!(calls(), 0);
}
