// As split.c, in the main thread.
fn black_box(value: u32) {
    unsafe { std::ptr::read_volatile(&value) };
}

#[inline(never)]
fn use_library() {
    let mut texts: Vec<String> = (0..6).map(|i| format!("{:.3} and {}", f64::from(i * 5 % 6) / 7.0, i)).collect();
    texts.sort();
    std::mem::drop(texts);
}

#[inline(never)]
fn heavy() {
    for _ in 0..3 {
        use_library();
    }
    black_box(3);
}

#[inline(never)]
fn light() {
    use_library();
    black_box(1);
}

fn main() {
    let rounds: u64 = std::env::args().nth(2).unwrap().parse().unwrap();
    println!("ready");
    for _ in 0..rounds {
        heavy();
        light();
    }
}
