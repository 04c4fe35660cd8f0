// A thread panics, and then another overflows its stack, which the run-time reports from a handler.
fn dive(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { dive(depth + 1) + 1 }
}

fn main() {
    println!("{}", std::thread::spawn(|| panic!("expected")).join().is_err());
    println!("{:?}", std::thread::spawn(|| dive(0)).join().ok());
}
