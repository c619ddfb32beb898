/* What the C and C++ compilers accept and refuse. The program carries the headers that it was built
 * with, and hands them to the system's `cc` and `c++`. */
#include "tests/support/harness.h"

#ifdef MS_EFFECT_H
#error "<mstasks.h> must leave effects to those who ask for them"
#endif

#include <mstasks/effect.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EMBED(path) ".incbin \"" path "\"\n"
/* clang-format off */
__asm__(".pushsection .rodata\n"
        ".globl embedded_headers\n" /* -flto may put its user in another object */
        "embedded_headers:\n"
        EMBED("executor/include/mstasks/types.h")
        EMBED("api/include/mstasks/time.h")
        EMBED("api/include/mstasks/runtime.h")
        EMBED("api/include/mstasks/stop.h")
        EMBED("api/include/mstasks/effect_types.h")
        EMBED("api/include/mstasks/effect_private.h")
        EMBED("api/include/mstasks/effect.h")
        ".byte 0\n"
        ".popsection\n");
/* clang-format on */
extern const char embedded_headers[] __attribute__((visibility("hidden")));

static const char declarations[] = "void nothing(void *);\n"
                                   "bool flag(void *);\n"
                                   "ms_value value(void *, bool);\n"
                                   "int status(void *, ms_value);\n"
                                   "void on_error(void *, int);\n"
                                   "ms_effect effect(void *);\n"
                                   "long wrong_result(void *);\n"
                                   "void wrong_arg(int *);\n"
                                   "void start(ms_operation *, void *);\n"
                                   "void done(ms_operation *, int, ms_value);\n";

enum language { C, CXX };
static enum language language;
static const char *statements;

static void run_compiler(void) {
    FILE *source = tmpfile();
    REQUIRE(source);
    for (const char *line = embedded_headers, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char own_include[] = "#include <mstasks/";
        if (strncmp(line, own_include, strlen(own_include)) == 0) continue;
        fwrite(line, 1, (size_t)(end + 1 - line), source);
    }
    fprintf(source, "%svoid use(void);\nvoid use(void) {\n%s;\n}\n", declarations, statements);
    REQUIRE(fseek(source, 0, SEEK_SET) == 0 && dup2(fileno(source), STDIN_FILENO) >= 0);
    const char *compiler = language == C ? "cc" : "c++";
    execlp(compiler, compiler, language == C ? "-xc" : "-xc++",
           language == C ? "-std=c11" : "-std=c++14", "-Wall", "-Wextra", "-Wshadow", "-pedantic",
           "-Wno-unused-function", "-Wfatal-errors", "-fsyntax-only", "-", NULL);
    FAIL("cannot run %s", compiler);
}

static struct child compile(enum language as, const char *text) {
    language = as;
    statements = text;
    return run_in_child(run_compiler);
}

static void check_accepted(enum language as, const char *text) {
    const struct child compiler = compile(as, text);
    CHECK_EQ(compiler.exit_code, 0);
    CHECK_TEXT(compiler.output, "");
}

/* Warnings are not errors here, so only a true error passes. */
static void check_refused(const char *text, const char *diagnostic) {
    for (enum language as = C; as <= CXX; as++) {
        const struct child compiler = compile(as, text);
        if (compiler.exit_code == 0) FAIL("this compiled: %s", text);
        CHECK_CONTAINS(compiler.output, diagnostic);
    }
}

TEST(well_typed_effects_compile_without_a_warning_as_c11_and_cxx14) {
    for (enum language as = C; as <= CXX; as++) {
        check_accepted(
            as, "static const ms_effect_kind kind = MS_EFFECT_KIND_INIT(int, start, NULL);"
                "static ms_stop_source stop = MS_STOP_SOURCE_INIT;"
                "ms_stop_callback callback;"
                "ms_stop_register(&callback, ms_stop_token_of(&stop), nothing, NULL);"
                "const ms_trampoline limits = MS_TRAMPOLINE_INIT;"
                "const ms_bool_effect a = ms_then(ms_effect_of(&kind, NULL, 0), flag, NULL);"
                "ms_effect b = ms_then(ms_then(a, value, MS_BY_VALUE(limits)), status, &stop);"
                "b = ms_recover(ms_repeat(ms_let(b, effect, MS_OPERATION_ARG)), on_error, NULL);"
                "b = ms_repeat_until(ms_starts_on(b, ms_continues_on(ms_borrow(&a), b)));"
                "const ms_receiver receiver = MS_RECEIVER_INIT(done, NULL);"
                "ms_operation operation;"
                "if (ms_sync_wait(a, NULL, NULL)) ms_effect_start(&operation, &b, &receiver)");
    }
}

TEST(a_lambda_is_a_callback) {
    check_accepted(CXX,
                   "ms_repeat_until(ms_then(ms_just(), [](void *) { return true; }, nullptr))");
}

TEST(a_loop_over_the_wrong_value_gets_its_own_diagnostic) {
    check_refused("ms_repeat(ms_then(ms_just(), flag, NULL))",
                  "ms_repeat: the effect must be an ms_effect");
    const char *needs_bool = "ms_repeat_until: the effect must be an ms_bool_effect";
    check_refused("ms_repeat_until(ms_then(ms_just(), nothing, NULL))", needs_bool);
    check_refused("ms_repeat_until(ms_just_value(ms_integer(1)))", needs_bool);
}

TEST(a_callback_of_the_wrong_type_gets_its_own_diagnostic) {
    check_refused("ms_then(ms_just(), wrong_result, NULL)",
                  "ms_then: the callback has the wrong type");
    check_refused("ms_then(ms_just(), wrong_arg, NULL)",
                  "ms_then: the callback has the wrong type");
    check_refused("ms_let(ms_just(), nothing, NULL)", "ms_let: the callback has the wrong type");
    check_refused("ms_recover(ms_just(), nothing, NULL)",
                  "ms_recover: the callback has the wrong type");
}

TEST(a_callback_for_another_effects_value_does_not_compile) {
    check_refused("ms_then(ms_just(), status, NULL)", "ms_private_ms_then");
    check_refused("ms_recover(ms_just_bool(true), on_error, NULL)", "ms_private_ms_recover");
}

TEST(a_wrong_receiver_start_or_stop_callback_does_not_compile) {
    check_refused("ms_receiver receiver = MS_RECEIVER_INIT(nothing, NULL)", "void (*)(void");
    check_refused("ms_effect_kind kind = MS_EFFECT_KIND_INIT(int, nothing, NULL)", "void (*)(void");
    check_refused("ms_stop_register(NULL, ms_stop_token_of(NULL), wrong_arg, NULL)",
                  "void (*)(int");
}
