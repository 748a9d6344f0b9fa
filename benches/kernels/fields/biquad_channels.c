/* Audio: one biquad filter per channel, over interleaved frames. */
#include "harness.h"

KERNEL void biquad_channels(float *audio, unsigned frames, unsigned channels, const float *gain) {
  const float b1 = 0.4f, b2 = 0.2f, a1 = -0.37f, a2 = 0.2f;
  for (unsigned c = 0; c < channels; c++) {
    float z1 = 0, z2 = 0;
    for (unsigned f = 0; f < frames; f++) {
      float in = audio[f * channels + c];
      float out = gain[c] * in + z1;
      z1 = b1 * in - a1 * out + z2;
      z2 = b2 * in - a2 * out;
      audio[f * channels + c] = out;
    }
  }
}

void run(void) {
  unsigned frames = dim(96000), channels = dim(120);
  float *audio = f32s(frames * channels), *gain = f32s(channels);
  TIMED(biquad_channels(audio, frames, channels, gain));
}
