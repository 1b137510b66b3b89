//! Faults inside Rust's library, on behalf of lines that end with their function's name.
use std::collections::HashMap;

const BYTES: u64 = 8 << 20;
const PR_SET_THP_DISABLE: i32 = 41;

extern "C" {
    fn prctl(option: i32, ...) -> i32;
}

#[inline(never)]
fn grows() -> Vec<u64> {
    let mut numbers = Vec::new();
    for i in 0..BYTES / 8 {
        numbers.push(i); /* grows */
    }
    numbers
}

#[inline(never)]
fn inserts() -> HashMap<u64, u64> {
    let mut index = HashMap::new();
    for i in 0..BYTES / 32 {
        index.insert(i, i); /* inserts */
    }
    index
}

trait Fill {
    fn fills(&mut self);
}

impl Fill for Vec<u8> {
    #[inline(never)]
    fn fills(&mut self) {
        self.resize(BYTES as usize, 1); /* fills */
    }
}

fn main() {
    unsafe { prctl(PR_SET_THP_DISABLE, 1usize, 0usize, 0usize, 0usize) };
    let mut bytes = Vec::new();
    bytes.fills();
    let numbers = grows();
    println!("{} {} {}", bytes[1], numbers.len(), inserts().len());
}
