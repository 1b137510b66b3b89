#include "base/side_table.h"

void side_table_grow(struct side_table *side, struct side_table **list, size_t item_size,
		     uint32_t id)
{
	if (!side->link) {
		side->next = *list;
		side->link = list;
		if (*list)
			(*list)->link = &side->next;
		*list = side;
	}
	side->item_size = item_size;
	side->count = (size_t)id + 1;
	side->items = vector_room(side->items, &side->capacity, side->count, item_size);
}

void side_tables_clear(struct side_table *list, uint32_t id)
{
	for (struct side_table *side = list; side; side = side->next) {
		if (id >= side->count)
			continue;
		if (side->release)
			side->release((char *)side->items + id * side->item_size);
		memset((char *)side->items + id * side->item_size, 0, side->item_size);
	}
}

void side_table_free(struct side_table *side)
{
	for (size_t id = 0; side->release && id < side->count; id++)
		side->release((char *)side->items + id * side->item_size);
	if (side->link)
		*side->link = side->next;
	if (side->next)
		side->next->link = side->link;
	free(side->items);
	*side = (struct side_table){ 0 };
}
