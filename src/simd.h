/* Vector operations on doubles, and CPU detection.
 *
 * The kernels are written once over these names. The build defines FASTREG_AVX512 or
 * FASTREG_AVX2 for those variants; otherwise the baseline is SSE2 or NEON.
 * The meaning of each operation is given in simd.pxd. */
#ifndef FASTREG_SIMD_H
#define FASTREG_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(_MSC_VER)
#include <intrin.h>
#define V_INLINE static __forceinline
/* /fp:precise still contracts a * b + c in Clang, and before Visual Studio 2022. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#else
#pragma fp_contract(off)
#endif
#else
#define V_INLINE static inline __attribute__((always_inline))
#endif

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>

#if defined(FASTREG_AVX512)
typedef __m512d vec;
enum { LANES = 8, N_REGISTERS = 32 };
#define V(op) _mm512_##op##_pd
#define V_FUSED 1

V_INLINE vec v_load_first(const double *p, ptrdiff_t n) { return V(maskz_loadu)((__mmask8)((1u << n) - 1), p); }
V_INLINE vec v_load_floats(const float *p) { return V(cvtps)(_mm256_loadu_ps(p)); }
V_INLINE vec v_load_first_floats(const float *p, ptrdiff_t n) {
    return V(cvtps)(_mm256_maskz_loadu_ps((__mmask8)((1u << n) - 1), p));
}
V_INLINE vec v_if_less(vec a, vec b, vec x, vec y) { return V(mask_blend)(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), y, x); }
V_INLINE vec v_if_bits(unsigned bits, vec x, vec y) { return V(mask_blend)((__mmask8)bits, y, x); }
V_INLINE vec v_load_ints(const int32_t *p) { return V(cvtepi32)(_mm256_loadu_si256((const __m256i *)p)); }
V_INLINE vec v_load_bytes(const uint8_t *p) { return V(cvtepi64)(_mm512_cvtepu8_epi64(_mm_loadl_epi64((const __m128i *)p))); }
V_INLINE vec v_from_longs(vec a) { return V(cvtepi64)(_mm512_castpd_si512(a)); }
V_INLINE vec v_mantissa(vec a) { return V(getmant)(a, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_zero); }
V_INLINE vec v_exponent(vec a) { return V(getexp)(a); }
V_INLINE vec v_power_of_two(vec n) { return V(scalef)(V(set1)(1), n); }
V_INLINE double v_sum(vec a) { return V(reduce_add)(a); }
V_INLINE void v_add_sums(double *out, vec a, vec b, vec c, vec d) {
    vec ab = V(add)(V(unpacklo)(a, b), V(unpackhi)(a, b)), cd = V(add)(V(unpacklo)(c, d), V(unpackhi)(c, d));
    vec halves = V(add)(_mm512_shuffle_f64x2(ab, cd, 0x44), _mm512_shuffle_f64x2(ab, cd, 0xEE));
    vec sorted = _mm512_shuffle_f64x2(halves, halves, 0xD8);
    __m256d sums = _mm256_add_pd(_mm512_castpd512_pd256(sorted), V(extractf64x4)(sorted, 1));
    _mm256_storeu_pd(out, _mm256_add_pd(_mm256_loadu_pd(out), sums));
}
V_INLINE void v_transpose(vec *r) {
    vec s[8], t[8];
    int i;
    for (i = 0; i < 4; i++) {
        s[i] = V(unpacklo)(r[2 * i], r[2 * i + 1]);
        s[i + 4] = V(unpackhi)(r[2 * i], r[2 * i + 1]);
    }
    for (i = 0; i < 4; i++) {
        t[i] = _mm512_shuffle_f64x2(s[2 * i], s[2 * i + 1], 0x88);
        t[i + 4] = _mm512_shuffle_f64x2(s[2 * i], s[2 * i + 1], 0xDD);
    }
    for (i = 0; i < 4; i++) {
        r[i] = _mm512_shuffle_f64x2(t[2 * i], t[2 * i + 1], 0x88);
        r[i + 4] = _mm512_shuffle_f64x2(t[2 * i], t[2 * i + 1], 0xDD);
    }
}

#elif defined(FASTREG_AVX2)
typedef __m256d vec;
enum { LANES = 4, N_REGISTERS = 16 };
#define V(op) _mm256_##op##_pd
#define V_FUSED 1
#define V_SHIFT(a, n) V(castsi256)(_mm256_srli_epi64(_mm256_castpd_si256(a), n))
#define V_RAISE(a, n) V(castsi256)(_mm256_slli_epi64(_mm256_castpd_si256(a), n))
#define V_PATTERN(bits) V(castsi256)(_mm256_set1_epi64x(bits))

V_INLINE vec v_load_first(const double *p, ptrdiff_t n) {
    return V(maskload)(p, _mm256_cmpgt_epi64(_mm256_set1_epi64x(n), _mm256_setr_epi64x(0, 1, 2, 3)));
}
V_INLINE vec v_load_floats(const float *p) { return V(cvtps)(_mm_loadu_ps(p)); }
V_INLINE vec v_load_first_floats(const float *p, ptrdiff_t n) {
    return V(cvtps)(_mm_maskload_ps(p, _mm_cmpgt_epi32(_mm_set1_epi32((int)n), _mm_setr_epi32(0, 1, 2, 3))));
}
V_INLINE vec v_if_less(vec a, vec b, vec x, vec y) { return V(blendv)(y, x, V(cmp)(a, b, _CMP_LT_OQ)); }
V_INLINE vec v_if_bits(unsigned bits, vec x, vec y) {
    return V(blendv)(y, x, V(castsi256)(_mm256_sllv_epi64(_mm256_set1_epi64x(bits), _mm256_setr_epi64x(63, 62, 61, 60))));
}
V_INLINE vec v_load_ints(const int32_t *p) { return V(cvtepi32)(_mm_loadu_si128((const __m128i *)p)); }
V_INLINE vec v_load_bytes(const uint8_t *p) {
    int32_t bytes;
    memcpy(&bytes, p, sizeof bytes);
    return V(cvtepi32)(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(bytes)));
}
V_INLINE double v_sum(vec a) {
    __m128d pair = _mm_add_pd(_mm256_castpd256_pd128(a), V(extractf128)(a, 1));
    return _mm_cvtsd_f64(_mm_add_sd(pair, _mm_unpackhi_pd(pair, pair)));
}
V_INLINE void v_add_sums(double *out, vec a, vec b, vec c, vec d) {
    vec ab = V(hadd)(a, b), cd = V(hadd)(c, d);
    V(storeu)(out, V(add)(V(loadu)(out), V(add)(V(permute2f128)(ab, cd, 0x21), V(blend)(ab, cd, 12))));
}
V_INLINE void v_transpose(vec *r) {
    vec a = V(unpacklo)(r[0], r[1]), b = V(unpackhi)(r[0], r[1]);
    vec c = V(unpacklo)(r[2], r[3]), d = V(unpackhi)(r[2], r[3]);
    r[0] = V(permute2f128)(a, c, 0x20);
    r[1] = V(permute2f128)(b, d, 0x20);
    r[2] = V(permute2f128)(a, c, 0x31);
    r[3] = V(permute2f128)(b, d, 0x31);
}

#else
typedef __m128d vec;
enum { LANES = 2, N_REGISTERS = 16 };
#define V(op) _mm_##op##_pd
#define V_SHIFT(a, n) V(castsi128)(_mm_srli_epi64(_mm_castpd_si128(a), n))
#define V_RAISE(a, n) V(castsi128)(_mm_slli_epi64(_mm_castpd_si128(a), n))
#define V_PATTERN(bits) V(castsi128)(_mm_set1_epi64x(bits))

V_INLINE vec v_load_first(const double *p, ptrdiff_t n) { return V(setr)(p[0], n > 1 ? p[1] : 0); }
V_INLINE vec v_load_floats(const float *p) { return V(setr)(p[0], p[1]); }
V_INLINE vec v_load_first_floats(const float *p, ptrdiff_t n) { return V(setr)(p[0], n > 1 ? p[1] : 0); }
V_INLINE vec v_if_less(vec a, vec b, vec x, vec y) {
    vec less = V(cmplt)(a, b);
    return V(or)(V(and)(less, x), V(andnot)(less, y));
}
V_INLINE vec v_if_bits(unsigned bits, vec x, vec y) {
    __m128i lanes = _mm_setr_epi32(1, 1, 2, 2);
    vec set = V(castsi128)(_mm_cmpeq_epi32(_mm_and_si128(_mm_set1_epi32((int)bits), lanes), lanes));
    return V(or)(V(and)(set, x), V(andnot)(set, y));
}
V_INLINE vec v_load_ints(const int32_t *p) { return V(setr)(p[0], p[1]); }
V_INLINE vec v_load_bytes(const uint8_t *p) { return V(cvtepi32)(_mm_setr_epi32(p[0], p[1], 0, 0)); }
V_INLINE double v_sum(vec a) { return _mm_cvtsd_f64(_mm_add_sd(a, V(unpackhi)(a, a))); }
V_INLINE void v_add_sums(double *out, vec a, vec b, vec c, vec d) {
    V(storeu)(out, V(add)(V(loadu)(out), V(add)(V(unpacklo)(a, b), V(unpackhi)(a, b))));
    V(storeu)(out + 2, V(add)(V(loadu)(out + 2), V(add)(V(unpacklo)(c, d), V(unpackhi)(c, d))));
}
V_INLINE void v_transpose(vec *r) {
    vec first = V(unpacklo)(r[0], r[1]);
    r[1] = V(unpackhi)(r[0], r[1]);
    r[0] = first;
}
#endif

#define v_load V(loadu)
#define v_store V(storeu)
#define v_splat V(set1)
#define v_add V(add)
#define v_sub V(sub)
#define v_mul V(mul)
#define v_div V(div)
#define v_sqrt V(sqrt)
#define v_min V(min)
#define v_max V(max)
#define v_max_number V(max)
#define v_prefetch(p) _mm_prefetch((const char *)(p), _MM_HINT_T0)
#define v_prefetch_far(p) _mm_prefetch((const char *)(p), _MM_HINT_T1)
#ifdef V_FUSED
#define v_fma V(fmadd)
#define v_product_minus V(fmsub)
#endif
#ifdef V_SHIFT
/* 4.45e-308 has every mantissa bit set; or-ing 2^52 reads a small integer as a double. */
V_INLINE vec v_mantissa(vec a) { return V(or)(V(and)(a, v_splat(4.4501477170144023e-308)), v_splat(1)); }
V_INLINE vec v_exponent(vec a) {
    return v_sub(V(or)(V_SHIFT(a, 52), v_splat(4503599627370496.0)), v_splat(4503599627370496.0 + 1023));
}
V_INLINE vec v_power_of_two(vec n) { return V_RAISE(v_add(n, v_splat(4503599627370496.0 + 1023)), 52); }
/* The halves become 2^84 + 2^63 + 2^32 high, and 2^52 + low. Only their last sum rounds. */
V_INLINE vec v_from_longs(vec a) {
    vec high = V(xor)(V_SHIFT(a, 32), V_PATTERN(0x4530000080000000));
    vec low = V(or)(V(and)(a, V_PATTERN(0xFFFFFFFF)), V_PATTERN(0x4330000000000000));
    return v_add(v_sub(high, V_PATTERN(0x4530000080100000)), low);
}
#endif

/* 2 with AVX-512 (F, DQ, VL), 1 with AVX2 and FMA, else 0. Both routes ask the operating
 * system too, through XGETBV. */
static inline int cpu_level(void) {
#if defined(_MSC_VER)
    const unsigned fma_xsave_avx = 1u << 12 | 1u << 27 | 1u << 28, avx512 = 1u << 16 | 1u << 17 | 1u << 31;
    int highest[4], basic[4], extended[4];
    __cpuid(highest, 0);
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    if (highest[0] < 7 || (basic[2] & fma_xsave_avx) != fma_xsave_avx) return 0;
    if (!(extended[1] & 1 << 5) || (_xgetbv(0) & 0x06) != 0x06) return 0;
    return (extended[1] & avx512) == avx512 && (_xgetbv(0) & 0xE6) == 0xE6 ? 2 : 1;
#else
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
    return 1 + (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                __builtin_cpu_supports("avx512vl"));
#endif
}

#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>
typedef float64x2_t vec;
enum { LANES = 2, N_REGISTERS = 32 };
#define V_FUSED 1

#define v_load vld1q_f64
#define v_store vst1q_f64
#define v_splat vdupq_n_f64
#define v_add vaddq_f64
#define v_sub vsubq_f64
#define v_mul vmulq_f64
#define v_div vdivq_f64
#define v_sqrt vsqrtq_f64
#define v_min vminq_f64
#define v_max vmaxq_f64
#define v_max_number vmaxnmq_f64
#define v_sum vaddvq_f64
#if defined(_MSC_VER)
#define v_prefetch(p) __prefetch((void *)(p))
#define v_prefetch_far v_prefetch
#else
#define v_prefetch(p) __builtin_prefetch(p, 0, 3)
#define v_prefetch_far(p) __builtin_prefetch(p, 0, 2)
#endif
V_INLINE vec v_fma(vec a, vec b, vec c) { return vfmaq_f64(c, a, b); }
V_INLINE vec v_product_minus(vec a, vec b, vec c) { return vfmaq_f64(vnegq_f64(c), a, b); }
V_INLINE vec v_load_first(const double *p, ptrdiff_t n) { return vsetq_lane_f64(n > 1 ? p[1] : 0, v_splat(p[0]), 1); }
V_INLINE vec v_load_floats(const float *p) { return vcvt_f64_f32(vld1_f32(p)); }
V_INLINE vec v_load_first_floats(const float *p, ptrdiff_t n) { return vsetq_lane_f64(n > 1 ? p[1] : 0, v_splat(p[0]), 1); }
V_INLINE vec v_if_less(vec a, vec b, vec x, vec y) { return vbslq_f64(vcltq_f64(a, b), x, y); }
V_INLINE vec v_if_bits(unsigned bits, vec x, vec y) {
    return vbslq_f64(vtstq_u64(vdupq_n_u64(bits), vcombine_u64(vcreate_u64(1), vcreate_u64(2))), x, y);
}
V_INLINE vec v_load_ints(const int32_t *p) { return vcvtq_f64_s64(vmovl_s32(vld1_s32(p))); }
V_INLINE vec v_load_bytes(const uint8_t *p) { return vsetq_lane_f64(p[1], v_splat(p[0]), 1); }
V_INLINE vec v_from_longs(vec a) { return vcvtq_f64_s64(vreinterpretq_s64_f64(a)); }
V_INLINE vec v_mantissa(vec a) { return vbslq_f64(vdupq_n_u64((1ull << 52) - 1), a, v_splat(1)); }
V_INLINE vec v_exponent(vec a) { return v_sub(vcvtq_f64_u64(vshrq_n_u64(vreinterpretq_u64_f64(a), 52)), v_splat(1023)); }
V_INLINE vec v_power_of_two(vec n) { return vreinterpretq_f64_u64(vshlq_n_u64(vcvtq_u64_f64(v_add(n, v_splat(1023))), 52)); }
V_INLINE void v_add_sums(double *out, vec a, vec b, vec c, vec d) {
    v_store(out, v_add(v_load(out), vpaddq_f64(a, b)));
    v_store(out + 2, v_add(v_load(out + 2), vpaddq_f64(c, d)));
}
V_INLINE void v_transpose(vec *r) {
    vec first = vzip1q_f64(r[0], r[1]);
    r[1] = vzip2q_f64(r[0], r[1]);
    r[0] = first;
}
static inline int cpu_level(void) { return 0; }

#else
#error "fastreg supports x86-64 and 64-bit Arm"
#endif

#ifndef V_FUSED
V_INLINE vec v_fma(vec a, vec b, vec c) { return v_add(v_mul(a, b), c); }
/* Dekker (1971): products of 26-bit halves are exact. Past 1e300 the split would overflow. */
V_INLINE vec v_upper_half(vec a) {
    a = v_min(v_max(a, v_splat(-1e300)), v_splat(1e300));
    vec spread = v_mul(a, v_splat(134217729.0));
    return v_sub(spread, v_sub(spread, a));
}
V_INLINE vec v_product_minus(vec a, vec b, vec c) {
    vec product = v_mul(a, b), a1 = v_upper_half(a), a2 = v_sub(a, a1), b1 = v_upper_half(b), b2 = v_sub(b, b1);
    vec error = v_fma(a2, b2, v_fma(a2, b1, v_fma(a1, b2, v_sub(v_mul(a1, b1), product))));
    return v_add(v_sub(product, c), error);
}
#endif

#endif
