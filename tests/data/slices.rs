//! Bounds-checked kernels for tests/all/front_ends.rs. C sees each slice as a pointer and a length.
#![no_std]

#[no_mangle]
pub fn product(n: usize, c: &mut [f64], a: &[f64], b: &[f64]) {
    for i in 0..n {
        for j in 0..n {
            for k in 0..n {
                c[i * n + j] += a[i * n + k] * b[k * n + j];
            }
        }
    }
}

#[no_mangle]
pub fn inclusive_stencil(n: usize, c: &mut [f64], a: &[f64], b: &[f64]) {
    for j in 1..=n - 2 {
        for i in 1..=n - 2 {
            c[i * n + j] = a[(i - 1) * n + j] + b[(i + 1) * n + j + 1];
        }
    }
}

#[no_mangle]
pub fn chunked_product(n: usize, c: &mut [f64], a: &[f64], b: &[f64]) {
    for (results, row) in c.chunks_exact_mut(n).zip(a.chunks_exact(n)) {
        for (j, result) in results.iter_mut().enumerate() {
            for (factor, other) in row.iter().zip(b.chunks_exact(n)) {
                *result += factor * other[j];
            }
        }
    }
}
