//! Calls kernels.rs, which is compiled apart, and checks its result. Usage: driver [SIZE]

unsafe extern "Rust" {
    safe fn matmul(n: usize, c: &mut [f64], a: &[f64], b: &[f64]);
}

fn main() {
    let n: usize = std::env::args().nth(1).map_or(1000, |size| size.parse().expect("a size"));
    let a: Vec<f64> = (0..n * n).map(|cell| (cell as f64).sin()).collect();
    let b: Vec<f64> = (0..n * n).map(|cell| (cell as f64).cos()).collect();
    let mut c = vec![0.0; n * n];

    let start = std::time::Instant::now();
    matmul(n, &mut c, &a, &b);
    println!("{:.1?}", start.elapsed());

    for i in 0..n {
        let expected = (0..n).fold(0.0, |sum, k| sum + a[i * n + k] * b[k * n + i]);
        assert_eq!(c[i * n + i].to_bits(), expected.to_bits());
    }
}
