#[test]
fn a_passes() { assert!(std::hint::black_box(true)); }

#[test]
#[should_panic]
fn b_should_panic() { panic!("meant"); }

#[test]
fn c_catches() { assert!(std::panic::catch_unwind(|| panic!("meant")).is_err()); }

mod sums {
    #[test]
    fn counts() {
        assert_eq!(std::hint::black_box(2), 3); // panic sums::counts: left: 2
    }

    #[test]
    fn unwraps() {
        std::hint::black_box(None::<u8>).unwrap(); // panic sums::unwraps: on a `None` value
    }
}
