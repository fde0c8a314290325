/* An intrusive, circular, doubly linked list. One type serves as head and as member. */
#ifndef RS_BASE_LIST_H
#define RS_BASE_LIST_H

#include "base/util.h"

struct rs_list {
    struct rs_list *next, *prev;
};

/* The body may remove the current member, and no other. */
#define rs_list_each(member, head)                                                               \
    for (struct rs_list *member = (head)->next, *member##_next = member->next; member != (head); \
         member = member##_next, member##_next = member->next)

static inline void rs_list_init(struct rs_list *list)
{
    list->next = list;
    list->prev = list;
}

/* For a member that was initialised or removed: true when it is on no list. */
static inline bool rs_list_empty(const struct rs_list *list)
{
    return list->next == list;
}

static inline void rs_list_append(struct rs_list *head, struct rs_list *member)
{
    struct rs_list *last = head->prev;

    member->next = head;
    member->prev = last;
    last->next = member;
    head->prev = member;
}

static inline void rs_list_prepend(struct rs_list *head, struct rs_list *member)
{
    rs_list_append(head->next, member);
}

/* Leaves the member's own pointers stale. */
static inline void rs_list_unlink(struct rs_list *member)
{
    member->prev->next = member->next;
    member->next->prev = member->prev;
}

/* Harmless for a member that is on no list. */
static inline void rs_list_remove(struct rs_list *member)
{
    rs_list_unlink(member);
    rs_list_init(member);
}

static inline void rs_list_move(struct rs_list *head, struct rs_list *member)
{
    rs_list_unlink(member);
    rs_list_append(head, member);
}

/* Removes and returns the first member of a list that is not empty. */
static inline struct rs_list *rs_list_pop(struct rs_list *head)
{
    struct rs_list *first = head->next;

    head->next = first->next;
    first->next->prev = head;
    rs_list_init(first);
    return first;
}

/* Moves all members of `from` to the end of `head`. */
static inline void rs_list_splice(struct rs_list *head, struct rs_list *from)
{
    if (rs_list_empty(from))
        return;
    from->next->prev = head->prev;
    head->prev->next = from->next;
    from->prev->next = head;
    head->prev = from->prev;
    rs_list_init(from);
}

#endif
