// One thread takes a lock twice, and another waits for what it would send.
use std::sync::{mpsc, Mutex};
use std::thread;

static TOTAL: Mutex<u32> = Mutex::new(0);

fn add(amount: u32) {
    *TOTAL.lock().unwrap() += amount; // lock
}

fn main() {
    let (sender, receiver) = mpsc::channel();
    let adder = thread::spawn(move || {
        let total = TOTAL.lock().unwrap();
        add(*total);
        sender.send(()).unwrap();
    });
    thread::spawn(move || {
        receiver.recv().unwrap(); // receive
    });
    adder.join().unwrap(); // join
}
