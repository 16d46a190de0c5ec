// Touches 2,000 new pages in pages::touch(), which is inlined into pages::Walker::walk().
mod pages {
    pub struct Walker(pub Vec<u8>);

    #[inline(always)]
    fn touch(byte: &mut u8) {
        *byte = 1;
    }

    impl Walker {
        #[inline(never)]
        pub fn walk(&mut self, step: usize) {
            for byte in self.0.iter_mut().step_by(step) {
                touch(byte);
            }
        }
    }
}

fn main() {
    const STEP: usize = 1 << 16;
    let mut walker = pages::Walker(vec![0; 2000 * STEP]);
    walker.walk(STEP);
    std::process::exit(i32::from(walker.0[0]) - 1);
}
