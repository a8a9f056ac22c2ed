use ctlpool_capi as _;

macro_rules! tests {
    ($($name:ident)+) => {$(
        #[test]
        fn $name() {
            unsafe extern "C" {
                safe fn $name();
            }
            $name();
        }
    )+};
}

include!(concat!(env!("OUT_DIR"), "/tests.rs"));
