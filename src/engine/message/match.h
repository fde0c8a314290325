/* Tag matching, in order of posting and of arrival, at a cost that does not grow with depth.
 *
 * Both MPIs ignore some bits in every receive, so hashing only exact tags would never help. Instead
 * receives are hashed by pattern: an ignore mask, and whether they name a source. Programs use few
 * patterns. Nothing is hashed until a message passes over the oldest receive, so one that comes in
 * order costs one comparison. A source is any pointer; NULL in a receive means any source. */
#ifndef RS_ENGINE_MESSAGE_MATCH_H
#define RS_ENGINE_MESSAGE_MATCH_H

#include "base/hash.h"

enum { RS_MATCH_INDEXES = 3 };

struct rs_pattern {
    uint64_t ignore;
    bool directed;
};

/* A posted receive. The caller sets the first three fields. */
struct rs_posted {
    uint64_t tag, ignore;
    void *source;

    struct rs_list in_order;
    uint32_t group;
    bool named; /* once it is hashed: whether it is in the table of names too */
    uint64_t sequence;
    struct rs_hashed in_table, in_names;
};

/* A message that found no receive. The caller sets the first two fields. */
struct rs_unexpected {
    uint64_t tag;
    void *source;

    struct rs_list in_order;
    struct rs_hashed in_index[RS_MATCH_INDEXES];
};

struct rs_matcher {
    struct rs_hash posted_table;
    struct rs_list posted; /* of rs_posted.in_order */
    uint64_t sequence;
    size_t disorder; /* recent searches: so many new receives are hashed at once, while in cache */
    struct rs_pattern_group {
        struct rs_pattern pattern;
        size_t members;
    } * groups;
    uint32_t group_count, group_capacity;

    struct rs_list unexpected; /* of rs_unexpected.in_order */
    /* Built when a pattern has had to search a long queue, and dropped when that is empty. */
    struct rs_index {
        struct rs_pattern pattern;
        struct rs_hash table;
        uint64_t last_used;
    } indexes[RS_MATCH_INDEXES];
    unsigned index_count;

    /* The oldest of the hashed receives. Filled only when a search by name has had to go far. */
    struct rs_hash names;
};

void rs_matcher_init(struct rs_matcher *matcher);
/* The caller has removed all members. */
void rs_matcher_destroy(struct rs_matcher *matcher);

#define RS_NOT_HASHED UINT32_MAX

/* Returns the first receive that it had to leave out, for lack of memory, or the list's head. */
struct rs_list *rs_matcher_hash_newcomers(struct rs_matcher *matcher);

static inline void rs_matcher_post(struct rs_matcher *matcher, struct rs_posted *posted)
{
    posted->group = RS_NOT_HASHED;
    rs_list_append(&matcher->posted, &posted->in_order);
    if (rs_unlikely(matcher->disorder > 0)) {
        matcher->disorder--;
        rs_matcher_hash_newcomers(matcher);
    }
}

RS_INLINE bool rs_tag_matches(uint64_t wanted, uint64_t ignore, const void *from, uint64_t tag,
                              const void *source)
{
    return ((wanted ^ tag) & ~ignore) == 0 && (from == source || !from);
}

static inline bool rs_posted_takes(const struct rs_posted *posted, uint64_t tag, const void *source)
{
    return rs_tag_matches(posted->tag, posted->ignore, posted->source, tag, source);
}

/* The oldest receive of all if it takes this message, or else NULL. It stays posted. */
static inline struct rs_posted *rs_matcher_next_in_order(const struct rs_matcher *matcher,
                                                         uint64_t tag, const void *source)
{
    struct rs_posted *oldest = rs_container_of(matcher->posted.next, struct rs_posted, in_order);

    return !rs_list_empty(&matcher->posted) && rs_posted_takes(oldest, tag, source) ? oldest : NULL;
}

/* The oldest receive that takes this message, or NULL. It stays posted. */
struct rs_posted *rs_matcher_find_posted(struct rs_matcher *matcher, uint64_t tag,
                                         const void *source);

static inline void rs_matcher_unpost(struct rs_matcher *matcher, struct rs_posted *posted)
{
    rs_list_unlink(&posted->in_order);
    if (rs_likely(posted->group == RS_NOT_HASHED))
        return;
    matcher->groups[posted->group].members--;
    rs_hash_remove(&matcher->posted_table, &posted->in_table);
    if (rs_unlikely(posted->named))
        rs_hash_remove(&matcher->names, &posted->in_names);
}

/* The oldest receive with this name, or NULL, in constant amortised time. It stays posted. A name
 * is any pointer that does not change while its receive is posted. */
struct rs_posted *rs_matcher_find_named(struct rs_matcher *matcher, const void *name,
                                        const void *(*name_of)(struct rs_posted *posted));

void rs_matcher_keep(struct rs_matcher *matcher, struct rs_unexpected *message);
/* The oldest message that this receive takes, or NULL. It stays kept. */
struct rs_unexpected *rs_matcher_find_unexpected(struct rs_matcher *matcher, uint64_t tag,
                                                 uint64_t ignore, const void *source);
void rs_matcher_take(struct rs_matcher *matcher, struct rs_unexpected *message);

#endif
