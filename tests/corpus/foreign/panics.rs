// Rust gives each thread a small signal stack, and unwinds on a panic. Usage: panics CASE GATE_FILE
use std::{env, fs::OpenOptions, os::unix::fs::FileExt, panic, ptr, thread};

#[no_mangle]
#[inline(never)]
pub fn corpus_work() -> u64 {
    (0..2_000_000u64).map(|i| unsafe { ptr::read_volatile(&i) }).sum()
}

fn main() {
    let gate = OpenOptions::new().read(true).write(true).open(env::args().nth(2).unwrap()).unwrap();
    let mut turns = 0;
    while turns < 80 {
        let worker = thread::spawn(|| panic::resume_unwind(Box::new(corpus_work())));
        let thrown = worker.join().map(|_: ()| ()).unwrap_err();
        assert_eq!(thrown.downcast_ref::<u64>(), Some(&1_999_999_000_000));
        let mut stage = [0];
        gate.read_exact_at(&mut stage, 0).unwrap();
        match stage[0] {
            b'g' => turns += 1,
            b'r' => {}
            _ => gate.write_all_at(b"r", 0).unwrap(),
        }
    }
    gate.write_all_at(b"d", 0).unwrap();
}
