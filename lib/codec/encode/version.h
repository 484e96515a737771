/* Names the encoders' behaviour, so that --resume never mixes the bytes of two. It is the start of the
 * SHA-256 of tests/data/encoder-hashes, and the tests hold it to that. */
#ifndef GK_CODEC_ENCODE_VERSION_H
#define GK_CODEC_ENCODE_VERSION_H

#define GK_ENCODER_VERSION "c5c0666574ca5437"

#endif
