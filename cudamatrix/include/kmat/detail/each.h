/* Repeats a macro over the items of a list. Not for direct use. */
#ifndef KMAT_DETAIL_EACH_H
#define KMAT_DETAIL_EACH_H

/* F(n, item) for up to 24 items, where n counts those that follow. The second puts commas between.
 */
#define KM_DETAIL_EACH(F, ...) \
  KM_DETAIL_REPEAT(KM_DETAIL_COUNT(__VA_ARGS__), F, KM_DETAIL_NOTHING, __VA_ARGS__)
#define KM_DETAIL_LIST(F, ...) \
  KM_DETAIL_REPEAT(KM_DETAIL_COUNT(__VA_ARGS__), F, KM_DETAIL_COMMA, __VA_ARGS__)

#define KM_DETAIL_OPEN(...) __VA_ARGS__
#define KM_DETAIL_NOTHING()
#define KM_DETAIL_COMMA() ,
#define KM_DETAIL_REPEAT(n, ...) KM_DETAIL_REPEAT_TIMES(n, __VA_ARGS__)
#define KM_DETAIL_REPEAT_TIMES(n, ...) KM_DETAIL_##n(__VA_ARGS__)
#define KM_DETAIL_COUNT(...)                                                                       \
  KM_DETAIL_PICK(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, \
                 6, 5, 4, 3, 2, 1, 0)
#define KM_DETAIL_PICK(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, \
                       count, ...)                                                             \
  count

#define KM_DETAIL_1(F, S, x) F(0, x)
#define KM_DETAIL_2(F, S, x, ...) F(1, x) S() KM_DETAIL_1(F, S, __VA_ARGS__)
#define KM_DETAIL_3(F, S, x, ...) F(2, x) S() KM_DETAIL_2(F, S, __VA_ARGS__)
#define KM_DETAIL_4(F, S, x, ...) F(3, x) S() KM_DETAIL_3(F, S, __VA_ARGS__)
#define KM_DETAIL_5(F, S, x, ...) F(4, x) S() KM_DETAIL_4(F, S, __VA_ARGS__)
#define KM_DETAIL_6(F, S, x, ...) F(5, x) S() KM_DETAIL_5(F, S, __VA_ARGS__)
#define KM_DETAIL_7(F, S, x, ...) F(6, x) S() KM_DETAIL_6(F, S, __VA_ARGS__)
#define KM_DETAIL_8(F, S, x, ...) F(7, x) S() KM_DETAIL_7(F, S, __VA_ARGS__)
#define KM_DETAIL_9(F, S, x, ...) F(8, x) S() KM_DETAIL_8(F, S, __VA_ARGS__)
#define KM_DETAIL_10(F, S, x, ...) F(9, x) S() KM_DETAIL_9(F, S, __VA_ARGS__)
#define KM_DETAIL_11(F, S, x, ...) F(10, x) S() KM_DETAIL_10(F, S, __VA_ARGS__)
#define KM_DETAIL_12(F, S, x, ...) F(11, x) S() KM_DETAIL_11(F, S, __VA_ARGS__)
#define KM_DETAIL_13(F, S, x, ...) F(12, x) S() KM_DETAIL_12(F, S, __VA_ARGS__)
#define KM_DETAIL_14(F, S, x, ...) F(13, x) S() KM_DETAIL_13(F, S, __VA_ARGS__)
#define KM_DETAIL_15(F, S, x, ...) F(14, x) S() KM_DETAIL_14(F, S, __VA_ARGS__)
#define KM_DETAIL_16(F, S, x, ...) F(15, x) S() KM_DETAIL_15(F, S, __VA_ARGS__)
#define KM_DETAIL_17(F, S, x, ...) F(16, x) S() KM_DETAIL_16(F, S, __VA_ARGS__)
#define KM_DETAIL_18(F, S, x, ...) F(17, x) S() KM_DETAIL_17(F, S, __VA_ARGS__)
#define KM_DETAIL_19(F, S, x, ...) F(18, x) S() KM_DETAIL_18(F, S, __VA_ARGS__)
#define KM_DETAIL_20(F, S, x, ...) F(19, x) S() KM_DETAIL_19(F, S, __VA_ARGS__)
#define KM_DETAIL_21(F, S, x, ...) F(20, x) S() KM_DETAIL_20(F, S, __VA_ARGS__)
#define KM_DETAIL_22(F, S, x, ...) F(21, x) S() KM_DETAIL_21(F, S, __VA_ARGS__)
#define KM_DETAIL_23(F, S, x, ...) F(22, x) S() KM_DETAIL_22(F, S, __VA_ARGS__)
#define KM_DETAIL_24(F, S, x, ...) F(23, x) S() KM_DETAIL_23(F, S, __VA_ARGS__)

#endif
