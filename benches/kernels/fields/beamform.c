/* Signal processing: complex weights applied across an antenna array, with interleaved parts. */
#include "harness.h"

typedef struct { float re, im; } Complex;

KERNEL void beamform(int beams, int antennas, int samples, const Complex *weight, const Complex *rx,
                     Complex *beam) {
  for (int b = 0; b < beams; b++)
    for (int t = 0; t < samples; t++) {
      float re = 0, im = 0;
      for (int a = 0; a < antennas; a++) {
        Complex w = weight[b * antennas + a], s = rx[a * samples + t];
        re += w.re * s.re + w.im * s.im;
        im += w.re * s.im - w.im * s.re;
      }
      beam[b * samples + t].re = re;
      beam[b * samples + t].im = im;
    }
}

void run(void) {
  int beams = dim(96), antennas = dim(128), samples = dim(5000);
  Complex *weight = f32s(2 * beams * antennas), *rx = f32s(2 * antennas * samples);
  Complex *beam = f32s(2 * beams * samples);
  TIMED(beamform(beams, antennas, samples, weight, rx, beam));
}
