// Prints each function that allocates, with the size that it asks for.
use std::collections::VecDeque;

const SIZE: usize = 40 << 20;

#[inline(never)]
fn zeroed() -> Vec<u8> {
    vec![0; SIZE]
}

#[inline(never)]
fn grown() -> String {
    let mut text = String::from("x");
    text.reserve_exact(SIZE + 7);
    text
}

#[inline(never)]
fn queued() -> VecDeque<u64> {
    VecDeque::from(Vec::with_capacity(1 << 23))
}

fn main() {
    let (mut bytes, mut text, mut queue) = (zeroed(), grown(), queued());
    for i in 0..1 << 14 {
        unsafe { std::ptr::write_volatile(&mut bytes[i * 64], 1) };
        text.push('y');
        queue.push_back(i as u64);
    }
    assert!(text.len() == queue.len() + 1);
    println!("zeroed {}\ngrown {}\nqueued {}", SIZE, SIZE + 8, 8 << 23);
}
