#include "engine/message/match.h"

#include <stdlib.h>

/* How far to search a queue in order before hashing pays. */
enum { SHORT_SEARCH = 8, DISORDER_MOST = 1 << 20 };

/* Cheaper than rs_mix, and it sends consecutive tags to consecutive buckets, which caches like. */
RS_INLINE uint64_t hash_of(struct rs_pattern pattern, uint64_t tag, const void *source)
{
    uint64_t bits = tag & ~pattern.ignore;
    uint64_t rest = (bits >> 8) + (pattern.directed ? (uint64_t)(uintptr_t)source << 12 : 0);

    rest = (rest ^ rest >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    return bits + (rest >> 32);
}

RS_INLINE bool same_pattern(struct rs_pattern a, struct rs_pattern b)
{
    return a.ignore == b.ignore && a.directed == b.directed;
}

void rs_matcher_init(struct rs_matcher *matcher)
{
    *matcher = (struct rs_matcher){0};
    rs_hash_init(&matcher->posted_table);
    rs_hash_init(&matcher->names);
    rs_list_init(&matcher->posted);
    rs_list_init(&matcher->unexpected);
    for (unsigned i = 0; i < RS_MATCH_INDEXES; i++)
        rs_hash_init(&matcher->indexes[i].table);
}

void rs_matcher_destroy(struct rs_matcher *matcher)
{
    rs_hash_clear(&matcher->posted_table);
    rs_hash_clear(&matcher->names);
    for (unsigned i = 0; i < RS_MATCH_INDEXES; i++)
        rs_hash_clear(&matcher->indexes[i].table);
    free(matcher->groups);
}

static RS_COLD struct rs_pattern_group *new_group(struct rs_matcher *matcher,
                                                  struct rs_pattern pattern)
{
    uint32_t index = 0;

    while (index < matcher->group_count && matcher->groups[index].members > 0)
        index++;
    if (index == matcher->group_capacity) {
        uint32_t capacity = 2 * index + 4;
        struct rs_pattern_group *groups = realloc(matcher->groups, capacity * sizeof *groups);
        if (!groups)
            return NULL;
        matcher->groups = groups;
        matcher->group_capacity = capacity;
    }
    if (index == matcher->group_count)
        matcher->group_count++;
    matcher->groups[index] = (struct rs_pattern_group){.pattern = pattern};
    return &matcher->groups[index];
}

RS_INLINE struct rs_pattern_group *group_for(struct rs_matcher *matcher, struct rs_pattern pattern)
{
    for (uint32_t i = 0; i < matcher->group_count; i++)
        if (same_pattern(matcher->groups[i].pattern, pattern))
            return &matcher->groups[i];
    return new_group(matcher, pattern);
}

static struct rs_posted *posted_entry(struct rs_list *member)
{
    return rs_container_of(member, struct rs_posted, in_order);
}

/* Those not yet hashed are the newest. */
RS_NOINLINE struct rs_list *rs_matcher_hash_newcomers(struct rs_matcher *matcher)
{
    struct rs_list *member = &matcher->posted;

    while (member->prev != &matcher->posted && posted_entry(member->prev)->group == RS_NOT_HASHED)
        member = member->prev;
    for (; member != &matcher->posted; member = member->next) {
        struct rs_posted *posted = posted_entry(member);
        struct rs_pattern pattern = {posted->ignore, posted->source != NULL};
        struct rs_pattern_group *group = group_for(matcher, pattern);
        if (!group)
            break;
        group->members++;
        posted->group = (uint32_t)(group - matcher->groups);
        posted->named = false;
        posted->sequence = matcher->sequence++;
        rs_hash_insert(&matcher->posted_table, &posted->in_table,
                       hash_of(pattern, posted->tag, posted->source));
    }
    return member;
}

static struct rs_posted *oldest_in_group(const struct rs_matcher *matcher, uint32_t group,
                                         uint64_t tag, const void *source)
{
    uint64_t hash = hash_of(matcher->groups[group].pattern, tag, source);

    rs_hash_each(member, &matcher->posted_table, hash) {
        struct rs_posted *posted = rs_hash_entry(member, struct rs_posted, in_table);
        if (posted->group == group && rs_posted_takes(posted, tag, source))
            return posted;
    }
    return NULL;
}

RS_INLINE struct rs_posted *search_posted(struct rs_matcher *matcher, uint64_t tag,
                                          const void *source)
{
    struct rs_list *unhashed = rs_matcher_hash_newcomers(matcher);
    struct rs_posted *oldest = NULL;

    matcher->disorder += matcher->disorder < DISORDER_MOST;
    for (uint32_t group = 0; group < matcher->group_count; group++) {
        if (matcher->groups[group].members == 0)
            continue;
        struct rs_posted *found = oldest_in_group(matcher, group, tag, source);
        if (found && (!oldest || found->sequence < oldest->sequence))
            oldest = found;
    }
    for (; !oldest && unhashed != &matcher->posted; unhashed = unhashed->next)
        if (rs_posted_takes(posted_entry(unhashed), tag, source))
            oldest = posted_entry(unhashed);
    return oldest;
}

/* A few receives are cheaper to walk than to hash. */
static RS_NOINLINE struct rs_posted *search_beyond_oldest(struct rs_matcher *matcher, uint64_t tag,
                                                          const void *source)
{
    struct rs_list *member = matcher->posted.next->next;

    for (unsigned i = 1; i < SHORT_SEARCH && matcher->posted_table.count == 0; i++) {
        if (member == &matcher->posted)
            return NULL;
        if (rs_posted_takes(posted_entry(member), tag, source))
            return posted_entry(member);
        member = member->next;
    }
    return search_posted(matcher, tag, source);
}

RS_HOT struct rs_posted *rs_matcher_find_posted(struct rs_matcher *matcher, uint64_t tag,
                                                const void *source)
{
    struct rs_posted *next = rs_matcher_next_in_order(matcher, tag, source);

    return next || rs_list_empty(&matcher->posted) ? next
                                                   : search_beyond_oldest(matcher, tag, source);
}

/* Only hashed receives are named, so that the others can leave without a look at that. Returns the
 * first that it had to leave out, or the list's head. */
static struct rs_list *name_newcomers(struct rs_matcher *matcher,
                                      const void *(*name_of)(struct rs_posted *posted))
{
    struct rs_list *unhashed = rs_matcher_hash_newcomers(matcher);
    struct rs_list *member = unhashed;

    while (member->prev != &matcher->posted && !posted_entry(member->prev)->named)
        member = member->prev;
    for (; member != unhashed; member = member->next) {
        struct rs_posted *posted = posted_entry(member);
        posted->named = true;
        rs_hash_insert(&matcher->names, &posted->in_names, rs_mix((uintptr_t)name_of(posted)));
    }
    return unhashed;
}

struct rs_posted *rs_matcher_find_named(struct rs_matcher *matcher, const void *name,
                                        const void *(*name_of)(struct rs_posted *posted))
{
    struct rs_list *rest = matcher->posted.next;

    for (unsigned i = 0; i < SHORT_SEARCH; i++, rest = rest->next) {
        if (rest == &matcher->posted)
            return NULL;
        if (name_of(posted_entry(rest)) == name)
            return posted_entry(rest);
    }
    rest = name_newcomers(matcher, name_of);
    rs_hash_each(member, &matcher->names, rs_mix((uintptr_t)name)) {
        struct rs_posted *posted = rs_hash_entry(member, struct rs_posted, in_names);
        if (name_of(posted) == name)
            return posted;
    }
    for (; rest != &matcher->posted; rest = rest->next)
        if (name_of(posted_entry(rest)) == name)
            return posted_entry(rest);
    return NULL;
}

static void add_to_index(struct rs_matcher *matcher, unsigned slot, struct rs_unexpected *message)
{
    struct rs_index *index = &matcher->indexes[slot];

    rs_hash_insert(&index->table, &message->in_index[slot],
                   hash_of(index->pattern, message->tag, message->source));
}

void rs_matcher_keep(struct rs_matcher *matcher, struct rs_unexpected *message)
{
    rs_list_append(&matcher->unexpected, &message->in_order);
    for (unsigned slot = 0; slot < matcher->index_count; slot++)
        add_to_index(matcher, slot, message);
}

static unsigned spare_index(struct rs_matcher *matcher)
{
    unsigned stalest = 0;

    if (matcher->index_count < RS_MATCH_INDEXES)
        return matcher->index_count++;
    for (unsigned slot = 1; slot < RS_MATCH_INDEXES; slot++)
        if (matcher->indexes[slot].last_used < matcher->indexes[stalest].last_used)
            stalest = slot;
    rs_hash_clear(&matcher->indexes[stalest].table);
    return stalest;
}

static unsigned build_index(struct rs_matcher *matcher, struct rs_pattern pattern)
{
    unsigned slot = spare_index(matcher);

    matcher->indexes[slot].pattern = pattern;
    rs_list_each(member, &matcher->unexpected)
        add_to_index(matcher, slot, rs_container_of(member, struct rs_unexpected, in_order));
    return slot;
}

static struct rs_unexpected *search_index(struct rs_matcher *matcher, unsigned slot, uint64_t tag,
                                          const void *source)
{
    struct rs_index *index = &matcher->indexes[slot];
    uint64_t hash = hash_of(index->pattern, tag, source);

    index->last_used = matcher->sequence++;
    rs_hash_each(member, &index->table, hash) {
        struct rs_hashed *first = rs_container_of(member, struct rs_hashed, chain) - slot;
        struct rs_unexpected *message = rs_container_of(first, struct rs_unexpected, in_index);
        if (rs_tag_matches(tag, index->pattern.ignore, source, message->tag, message->source))
            return message;
    }
    return NULL;
}

static RS_NOINLINE struct rs_unexpected *search_unexpected(struct rs_matcher *matcher, uint64_t tag,
                                                           uint64_t ignore, const void *source)
{
    struct rs_pattern pattern = {ignore, source != NULL};
    unsigned searched = 0;

    for (unsigned slot = 0; slot < matcher->index_count; slot++)
        if (same_pattern(matcher->indexes[slot].pattern, pattern))
            return search_index(matcher, slot, tag, source);
    rs_list_each(member, &matcher->unexpected) {
        struct rs_unexpected *message = rs_container_of(member, struct rs_unexpected, in_order);
        if (rs_tag_matches(tag, ignore, source, message->tag, message->source))
            return message;
        if (++searched > SHORT_SEARCH)
            return search_index(matcher, build_index(matcher, pattern), tag, source);
    }
    return NULL;
}

struct rs_unexpected *rs_matcher_find_unexpected(struct rs_matcher *matcher, uint64_t tag,
                                                 uint64_t ignore, const void *source)
{
    if (rs_list_empty(&matcher->unexpected))
        return NULL;
    return search_unexpected(matcher, tag, ignore, source);
}

void rs_matcher_take(struct rs_matcher *matcher, struct rs_unexpected *message)
{
    rs_list_unlink(&message->in_order);
    for (unsigned slot = 0; slot < matcher->index_count; slot++)
        rs_hash_remove(&matcher->indexes[slot].table, &message->in_index[slot]);
    while (matcher->index_count > 0 && rs_list_empty(&matcher->unexpected))
        rs_hash_clear(&matcher->indexes[--matcher->index_count].table);
}
