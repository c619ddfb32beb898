#include "lib/escape.h"

#include "lib/base.h"

#include <string.h>

enum { INVALID = -1, LONGEST_PIECE = 3 * ESCAPE_GROWTH };

struct character {
    int32_t code; /* or INVALID, for one byte */
    size_t length;
};

/* As RFC 3629 has it: no overlong form, no surrogate and nothing above U+10FFFF. */
static struct character decode(const char *text) {
    static const struct character invalid = {INVALID, 1};
    static const int32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) return (struct character){bytes[0], 1};
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) return invalid;
    const size_t length = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    int32_t code = bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return invalid;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < least[length] || code > 0x10ffff || is_surrogate) return invalid;
    return (struct character){code, length};
}

/* With the two separators that some readers take for the end of a line. */
static bool is_control(int32_t code) {
    return code < ' ' || (code >= 0x7f && code <= 0x9f) || code == 0x2028 || code == 0x2029;
}

static char *put_hex(char *end, const char *prefix, uint32_t value, unsigned digits) {
    end = stpcpy(end, prefix);
    while (digits--) *end++ = "0123456789abcdef"[value >> 4 * digits & 15];
    return end;
}

/* Escapes the first character of `*text` and moves past it. Returns the piece's length. */
static size_t next_piece(char piece[LONGEST_PIECE], const char **text, enum dialect dialect) {
    const char *bytes = *text;
    const struct character character = decode(bytes);
    const int32_t code = character.code;
    char *end = piece;
    *text += character.length;
    if (code == '\n') {
        end = stpcpy(end, "\\n");
    } else if (code != INVALID && !is_control(code)) {
        if ((code == '"' || code == '\\') && dialect != ESCAPE_LINE) *end++ = '\\';
        end = mempcpy(end, bytes, character.length);
    } else if (dialect == ESCAPE_LINE || dialect == ESCAPE_QUOTED) {
        for (; bytes < *text; bytes++) end = put_hex(end, "\\x", (unsigned char)*bytes, 2);
    } else if (dialect == ESCAPE_JSON && code != INVALID) {
        end = put_hex(end, "\\u", (uint32_t)code, 4);
    } else {
        end = stpcpy(end, "\xef\xbf\xbd");
    }
    return (size_t)(end - piece);
}

char *ms__escape(char *escaped, size_t size, const char *text, enum dialect dialect) {
    for (char piece[LONGEST_PIECE]; *text;) {
        const size_t length = next_piece(piece, &text, dialect);
        if (length >= size) break;
        escaped = mempcpy(escaped, piece, length);
        size -= length;
    }
    *escaped = '\0';
    return escaped;
}

void ms__write_escaped(FILE *stream, const char *text, enum dialect dialect) {
    for (char piece[LONGEST_PIECE]; *text;) {
        (void)fwrite(piece, 1, next_piece(piece, &text, dialect), stream);
    }
}

void ms__copy_characters(char *copy, size_t size, const char *text) {
    size_t length = 0; /* gcc warns of strnlen() once it sees a short constant text */
    while (length < size && text[length]) length++;
    if (length == size) {
        for (size_t next = 0; next < size; next += decode(text + next).length) length = next;
    }
    *(char *)mempcpy(copy, text, length) = '\0';
}
