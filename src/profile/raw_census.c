/* Gives a census the resolvers that unwind raw stacks. */
#include "profile/raw_census.h"

#include "profile/resolve.h"

struct resolvers {
	const struct input *input;
	VEC(struct resolver *) by_worker; /* each is made for its worker's first raw stack */
};

static void resolvers_deinit(struct resolvers *resolvers)
{
	vec_for_each (resolver, &resolvers->by_worker)
		resolver_destroy(*resolver);
	vec_deinit(&resolvers->by_worker);
}

static struct pc_error *find_cut(
	void *context, unsigned worker, const struct sample *sample, enum stack_cut *ret)
{
	struct resolvers *resolvers = context;
	struct resolver **resolver = &resolvers->by_worker.items[worker];
	if (!*resolver)
		PC_TRY(resolver_create(resolvers->input, resolver));
	*ret = resolver_chain(*resolver, sample, RESOLVE_DEPTH_LIMIT).cut;
	return NULL;
}

struct pc_error *census_take_unwinding(const struct input *input, const struct timeline *timeline,
	struct thread_pool *pool, struct census *census)
{
	PC_DEINIT(resolvers) struct resolvers resolvers = { input };
	while (resolvers.by_worker.count < thread_pool_jobs(pool))
		PC_TRY_ALLOC(vec_add(&resolvers.by_worker));
	const struct census_unwinder unwinder = { find_cut, &resolvers };
	return census_take(input->recording, timeline, &unwinder, pool, census);
}
