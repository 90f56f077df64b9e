/* Intrusive circular lists. A node on no list points to itself. */
#ifndef ENGINE_BASE_LIST_H
#define ENGINE_BASE_LIST_H

#include "engine/base/compiler.h"

#include <stdbool.h>

struct list {
	struct list *next, *prev;
};

/* The body may remove `node`, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `node` is being declared */
#define list_for_each(node, head)                                                              \
	for (struct list *node = (head)->next, *node##_after = (node)->next; (node) != (head); \
	     (node) = node##_after, node##_after = (node)->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void list_init(struct list *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool list_is_empty(const struct list *list)
{
	return list->next == list;
}

static inline bool list_is_linked(const struct list *node)
{
	return node->next != node;
}

static inline void list_append(struct list *head, struct list *node)
{
	struct list *last = head->prev;

	node->next = head;
	node->prev = last;
	last->next = node;
	head->prev = node;
}

/* Harmless for a node on no list. */
static inline void list_remove(struct list *node)
{
	struct list *next = node->next, *prev = node->prev;

	prev->next = next;
	next->prev = prev;
	list_init(node);
}

/* Returns NULL if the list is empty. */
static inline struct list *list_pop(struct list *head)
{
	struct list *first = head->next;

	if (first == head)
		return NULL;
	head->next = first->next;
	first->next->prev = head;
	list_init(first);
	return first;
}

/* Moves all that `from` holds to the end of `head`. */
static inline void list_append_all(struct list *head, struct list *from)
{
	if (list_is_empty(from))
		return;
	from->next->prev = head->prev;
	head->prev->next = from->next;
	from->prev->next = head;
	head->prev = from->prev;
	list_init(from);
}

/* Makes `to` a list of all that `from` held, and empties `from`. */
static inline void list_move_all(struct list *to, struct list *from)
{
	list_append(from, to);
	list_remove(from);
}

#endif
