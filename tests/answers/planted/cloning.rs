// Clones a list of strings to read one of them.
extern "C" {
    fn clock() -> i64;
}

struct Config {
    hosts: Vec<String>,
}

impl Config {
    #[inline(never)]
    fn last_host(&self) -> Option<String> {
        self.hosts.clone().pop()
    }
}

fn main() {
    let config = Config { hosts: (0..2000).map(|number| format!("host-{}", number)).collect() };
    while unsafe { clock() } < 600_000 {
        assert!(config.last_host().is_some());
    }
}
