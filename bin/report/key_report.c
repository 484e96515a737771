#include "report/key_report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/format.h"
#include "common/json.h"
#include "common/tool.h"

#define SHOWN_ELEMENTS 5
#define SHOWN_BYTES 72
#define BYTES_BEFORE_CHANGE 16

static void put_text(FILE *out, struct gk_text text)
{
    char *escaped = new_escaped(text, GK_ESCAPE_UNPRINTABLE);

    fputs(escaped, out);
    free(escaped);
}

/* Back to the start of a UTF-8 character. */
static size_t character_at(struct gk_text text, size_t at)
{
    for (int steps = 0; steps < 3 && at && at < text.size && (text.bytes[at] & 0xc0) == 0x80; steps++)
        at--;
    return at < text.size ? at : text.size;
}

static void print_string(FILE *out, struct gk_text text, size_t from)
{
    size_t start = character_at(text, from), end = character_at(text, start + SHOWN_BYTES);

    fputs(start ? "...\"" : "\"", out);
    put_text(out, (struct gk_text){ text.bytes + start, end - start });
    fputs(end < text.size ? "\"..." : "\"", out);
    if (end - start < text.size)
        fprintf(out, " (%zu bytes)", text.size);
}

/* With the fewest digits that read back as the same number. */
static void print_real(FILE *out, double real, bool is_f32)
{
    char text[32];

    for (int digits = is_f32 ? 7 : 16; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        if ((is_f32 ? strtof(text, NULL) : strtod(text, NULL)) == real)
            break;
    }
    fputs(text, out);
}

/* FROM counts a string's bytes, or an array's elements. */
static void print_from(FILE *out, struct gk_value value, size_t from)
{
    struct gk_array array;
    struct gk_value element;
    struct gk_text text;
    uint64_t count;
    int64_t integer;
    double real;

    if (value.type == GK_VALUE_BOOL && gk_value_unsigned(value, &count)) {
        fputs(count ? "true" : "false", out);
    } else if (gk_value_unsigned(value, &count)) {
        fprintf(out, "%" PRIu64, count);
    } else if (gk_value_signed(value, &integer)) {
        fprintf(out, "%" PRId64, integer);
    } else if (gk_value_real(value, &real)) {
        print_real(out, real, value.type == GK_VALUE_F32);
    } else if (gk_value_text(value, &text)) {
        print_string(out, text, from);
    } else if (gk_value_array(value, &array)) {
        fputc('[', out);
        if (from)
            fprintf(out, "from element %zu: ", from);
        for (size_t i = 0; i < from + SHOWN_ELEMENTS && gk_array_next(&array, &element); i++) {
            if (i >= from) {
                print_from(out, element, 0);
                fputs(array.count ? ", " : "", out);
            }
        }
        fputs(array.count ? "...]" : "]", out);
    }
}

void print_short_value(FILE *out, struct gk_value value)
{
    print_from(out, value, 0);
}

/* A terminal gets the lines and tabs, but no other control character. */
static void print_lines(struct gk_text text)
{
    for (size_t start = 0, end = 0; end <= text.size; end++) {
        if (end < text.size && text.bytes[end] != '\n' && text.bytes[end] != '\t')
            continue;
        put_text(stdout, (struct gk_text){ text.bytes + start, end - start });
        putchar(end < text.size ? text.bytes[end] : '\n');
        start = end + 1;
    }
}

static void print_raw_array(const struct gk_key *key, struct gk_array array)
{
    json_t *elements = value_json(key->value);
    struct gk_value element;
    struct gk_text text;
    size_t spoilt = 0;

    for (size_t i = 0; gk_array_next(&array, &element); i++)
        spoilt +=
            gk_value_text(element, &text) && text.size != json_string_length(json_array_get(elements, i));
    if (spoilt)
        complain("warning: key %s: %zu of its strings are not UTF-8, and are printed with \\xNN, which --set "
                 "does not read back",
                 key->name.bytes, spoilt);
    print_json(elements);
}

void print_raw_value(const struct gk_key *key)
{
    struct gk_array array;
    struct gk_text text;

    if (gk_value_array(key->value, &array)) {
        print_raw_array(key, array);
    } else if (!gk_value_text(key->value, &text)) {
        print_short_value(stdout, key->value);
        putchar('\n');
    } else if (isatty(STDOUT_FILENO)) {
        print_lines(text);
    } else {
        fwrite(text.bytes, 1, text.size, stdout);
    }
}

static bool are_equal(struct gk_value a, struct gk_value b)
{
    return a.type == b.type && a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

/* 0 if the start of each shows it. */
static size_t place_of_change(struct gk_value before, struct gk_value after)
{
    struct gk_array old_array, new_array;
    struct gk_text old, new;
    size_t same = 0;

    if (gk_value_text(before, &old) && gk_value_text(after, &new)) {
        while (same < old.size && same < new.size &&old.bytes[same] == new.bytes[same])
            same++;
        return same + BYTES_BEFORE_CHANGE > SHOWN_BYTES ? same - BYTES_BEFORE_CHANGE : 0;
    }
    if (gk_value_array(before, &old_array) && gk_value_array(after, &new_array))
        while (gk_array_next(&old_array, &before) && gk_array_next(&new_array, &after) &&
               are_equal(before, after))
            same++;
    return same < SHOWN_ELEMENTS ? 0 : same;
}

void print_key_change(FILE *out, const struct gk_key_change *change)
{
    bool has_both = change->before && change->after;

    put_text(out, change->name);
    fputs(": ", out);
    if (has_both && are_equal(*change->before, *change->after)) {
        print_short_value(out, *change->after);
        fputs(" (unchanged)\n", out);
        return;
    }

    size_t from = has_both ? place_of_change(*change->before, *change->after) : 0;
    if (change->before)
        print_from(out, *change->before, from);
    fputs(change->before ? " -> " : "(absent) -> ", out);
    if (change->after)
        print_from(out, *change->after, from);
    fputs(change->after ? "\n" : "(removed)\n", out);
}

json_t *key_change_json(const struct gk_key_change *change)
{
    return allocated(json_pack("{so so so}", "key", text_json(change->name), "old",
                               change->before ? value_json(*change->before) : json_null(), "new",
                               change->after ? value_json(*change->after) : json_null()));
}

void print_plans_key_changes(struct gk_plan *const *plans, size_t count)
{
    char *last = NULL;

    for (size_t i = 0; i < count; i++) {
        char *lines = NULL;
        size_t size;
        FILE *out = allocated(open_memstream(&lines, &size));

        for (size_t n = 0; gk_plan_key_change(plans[i], n); n++)
            print_key_change(out, gk_plan_key_change(plans[i], n));
        lines = allocated(fclose(out) ? NULL : lines);
        if (last ? strcmp(lines, last) != 0 : size > 0) {
            fputs("\nkeys of ", stdout);
            put_text(stdout, text_of(gk_plan_file(plans[i], 0)->path));
            printf("%s\n%s", i + 1 < count ? " and the outputs after it" : "",
                   size ? lines : "(unchanged)\n");
        }
        free(last);
        last = lines;
    }
    free(last);
}

json_t *plan_key_changes_json(const struct gk_plan *plan)
{
    json_t *changes = allocated(json_array());

    for (size_t i = 0; gk_plan_key_change(plan, i); i++)
        append_element(changes, key_change_json(gk_plan_key_change(plan, i)));
    return changes;
}
