// Builds a new set, with the default hasher, for every question.
use std::collections::HashSet;

extern "C" {
    fn clock() -> i64;
}

#[inline(never)]
fn count_distinct(words: &[String]) -> usize {
    words.iter().collect::<HashSet<_>>().len()
}

fn main() {
    let words: Vec<String> = (0..2000).map(|number| format!("word number {}", number % 700)).collect();
    let mut sum = 0;
    while unsafe { clock() } < 600_000 {
        sum += count_distinct(&words);
    }
    assert!(sum > 0);
}
