/* A vocabulary on its way from a folder's files to GGUF's keys. */
#ifndef GK_FORMAT_HF_VOCAB_VOCABULARY_H
#define GK_FORMAT_HF_VOCAB_VOCABULARY_H

#include "format/hf/folder.h"
#include "format/hf/tokenizer_hints.h"

/* SentencePiece's sign for a space. */
#define GK_SPACE_SIGN "\xe2\x96\x81"

#define GK_NO_TOKEN UINT32_MAX
#define GK_TOKENIZER_CONFIG "tokenizer_config.json"

/* llama.cpp's tokenizers. */
enum gk_vocab_kind {
    GK_VOCAB_BYTE_BPE,
    GK_VOCAB_SPM,
    GK_VOCAB_GEMMA4,
    GK_VOCAB_WORDPIECE,
    GK_VOCAB_UNIGRAM
};

/* GGUF and SentencePiece number these alike. */
enum gk_token_type {
    GK_TOKEN_NORMAL = 1,
    GK_TOKEN_UNKNOWN,
    GK_TOKEN_CONTROL,
    GK_TOKEN_USER_DEFINED,
    GK_TOKEN_UNUSED,
    GK_TOKEN_BYTE
};

struct gk_token {
    char *text; /* NULL in a gap */
    float score;
    enum gk_token_type type;
    bool is_merged; /* a merge makes it */
};

enum gk_token_role {
    GK_ROLE_BOS,
    GK_ROLE_EOS,
    GK_ROLE_EOT,
    GK_ROLE_EOM,
    GK_ROLE_UNK,
    GK_ROLE_SEP,
    GK_ROLE_PAD,
    GK_ROLE_MASK,
    GK_ROLES
};

struct gk_vocab {
    struct gk_folder *folder;
    const struct gk_tokenizer_hints *hints;
    const json_t *config; /* config.json */
    json_t *settings;     /* tokenizer_config.json, or NULL */
    const char *source;   /* the file with the tokens */
    bool is_whole;        /* it is tokenizer.json, which has the added tokens and the post-processor too */

    enum gk_vocab_kind kind;
    const char *pre;
    struct gk_buffer tokens; /* struct gk_token */
    json_t *ids;             /* by text */
    struct gk_buffer merges; /* as the elements of a GGUF array */
    size_t merge_count;
    struct gk_buffer charsmap;
    bool adds_space, removes_spaces, splits_at_spaces, lowercases, strips_accents, composes;

    uint32_t roles[GK_ROLES];
    bool adds_bos, adds_eos, adds_sep;

    unsigned odd_tokens;
};

/* About the file with the tokens. */
#define gk_vocab_fail(vocab, err, status, ...) \
    gk_folder_fail((vocab)->folder, (vocab)->source, err, status, __VA_ARGS__)
#define gk_vocab_warn(vocab, ...) gk_folder_warn((vocab)->folder, (vocab)->source, __VA_ARGS__)

/* Counts a token that deserves a warning, and returns whether there is still room for one. */
bool gk_vocab_may_list(struct gk_vocab *vocab);

/* One more than the highest id. */
uint32_t gk_vocab_count(const struct gk_vocab *vocab);

/* NULL and GK_NO_TOKEN if there is no such token. */
struct gk_token *gk_vocab_token(const struct gk_vocab *vocab, uint32_t id);
uint32_t gk_vocab_id(const struct gk_vocab *vocab, const char *text);

/* Replaces the token ID. llama.cpp needs texts that are unique, not empty and without a NUL, so an earlier
 * token with this text, or this one, may become a gap, with a warning. TEXT may be the token's own. */
int gk_vocab_put(struct gk_vocab *vocab, uint64_t id, struct gk_text text, enum gk_token_type type,
                 float score, struct gk_error *err);

/* Leaves a gap at ID, which is below the count. */
void gk_vocab_remove(struct gk_vocab *vocab, uint32_t id);

/* Adds the tokens in an object of texts and ids. */
int gk_vocab_put_all(struct gk_vocab *vocab, json_t *ids, struct gk_error *err);

/* Appends a merge, and scores the token that it makes if it is the first to. */
int gk_vocab_merge(struct gk_vocab *vocab, struct gk_text left, struct gk_text right, struct gk_error *err);

/* The same, for two parts with a space between them. */
int gk_vocab_merge_line(struct gk_vocab *vocab, const char *line, struct gk_error *err);

/* Makes a token a control token, if there is one with that id. */
void gk_vocab_make_special(struct gk_vocab *vocab, uint32_t id);

void gk_vocab_free(struct gk_vocab *vocab);

#endif
