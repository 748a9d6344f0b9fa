//! Safe Rust for loopwright to optimise: every access has a bounds check. See docs/front-ends.md.

#[unsafe(no_mangle)]
pub fn matmul(n: usize, c: &mut [f64], a: &[f64], b: &[f64]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}
