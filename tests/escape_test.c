/* Users' bytes stay text. */
#include "lib/escape.h"
#include "tests/support/fixtures.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#define REPLACED "\xef\xbf\xbd"

static const char *escaped(const char *text, enum dialect dialect) {
    static char buffer[256];
    ms__escape(buffer, sizeof buffer, text, dialect);
    return buffer;
}

TEST(each_dialect_escapes_what_would_break_out_of_it) {
    static const char text[] = "\"\\\n\x1b\xff\xc2\x85\xe2\x82\xac";
    CHECK_TEXT(escaped(text, ESCAPE_LINE), "\"\\\\n\\x1b\\xff\\xc2\\x85\xe2\x82\xac");
    CHECK_TEXT(escaped(text, ESCAPE_QUOTED), "\\\"\\\\\\n\\x1b\\xff\\xc2\\x85\xe2\x82\xac");
    CHECK_TEXT(escaped(text, ESCAPE_JSON), "\\\"\\\\\\n\\u001b" REPLACED "\\u0085\xe2\x82\xac");
    CHECK_TEXT(escaped(text, ESCAPE_LABEL),
               "\\\"\\\\\\n" REPLACED REPLACED REPLACED "\xe2\x82\xac");
}

TEST(overlong_forms_surrogates_and_cut_characters_are_invalid) {
    CHECK_TEXT(escaped("\xc0\xaf", ESCAPE_LINE), "\\xc0\\xaf");
    CHECK_TEXT(escaped("\xe0\x9f\xbf", ESCAPE_LINE), "\\xe0\\x9f\\xbf");
    CHECK_TEXT(escaped("\xed\xa0\x80", ESCAPE_LINE), "\\xed\\xa0\\x80");
    CHECK_TEXT(escaped("\xf4\x90\x80\x80", ESCAPE_LINE), "\\xf4\\x90\\x80\\x80");
    CHECK_TEXT(escaped("\xe2\x82", ESCAPE_LINE), "\\xe2\\x82");
    CHECK_TEXT(escaped("\xf4\x8f\xbf\xbf", ESCAPE_LINE), "\xf4\x8f\xbf\xbf");
}

TEST(a_short_buffer_cuts_between_characters) {
    char buffer[7];
    ms__escape(buffer, sizeof buffer, "abc\xff", ESCAPE_LINE);
    CHECK_TEXT(buffer, "abc");
    ms__copy_characters(buffer, sizeof buffer, "abcd\xe2\x82\xac");
    CHECK_TEXT(buffer, "abcd");
    ms__copy_characters(buffer, sizeof buffer, "abc\xe2\x82\xac");
    CHECK_TEXT(buffer, "abc\xe2\x82\xac");
}

TEST(libc_decodes_any_escaped_bytes_and_finds_no_control_character) {
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    REQUIRE(utf8 != NULL);
    const locale_t before = uselocale(utf8);
    uint64_t seed = 1;
    for (size_t round = 0; round < scaled(50000); round++) {
        char text[9] = "";
        for (size_t i = 0; i + 1 < sizeof text; i++)
            text[i] = (char)(next_random(&seed) | (round & 4 ? 0x80 : 0));
        wchar_t wide[64];
        const size_t count = mbstowcs(wide, escaped(text, round % 4), COUNT_OF(wide));
        REQUIRE(count < COUNT_OF(wide));
        for (size_t i = 0; i < count; i++) CHECK(!iswcntrl((wint_t)wide[i]));
    }
    uselocale(before);
    freelocale(utf8);
}

THREAD_TEST(a_name_and_a_message_stay_on_their_lines) {
    ms_scheduler_options quiet = MS_SCHEDULER_OPTIONS_INIT;
    quiet.name = "a\"\n\xff";
    ms_scheduler *scheduler = open_scheduler(&quiet);
    MS_SCOPED(scheduler);
    ms_start_options named = MS_START_OPTIONS_INIT;
    named.name = "b\"\n\xff";
    CHECK_OK(ms_scheduler_submit(scheduler, &named, sleep_forever, NULL, NULL));
    CHECK_OK(ms_scheduler_start(scheduler, crash, "c\"\n\xff", NULL));
    await_parked(1);
    CHECK_EQ(count_in_dump(" \"a\\\"\\n\\xff\", "), 1);
    CHECK_EQ(count_in_dump(" \"b\\\"\\n\\xff\" is parked"), 1);
    WAIT_UNTIL(diagnostics_with("crashed: c\"\\n\\xff"));
}
