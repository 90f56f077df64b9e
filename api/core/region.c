/* Regions, grants and their keys. */
#include "api/core/one_sided.h"

#include "api/core/gpu.h"
#include "engine/engine.h"
#include "engine/memory/mirror.h"
#include "engine/protocol/query.h"

enum {
	REGION_RIGHTS = WEFT_RIGHT_READ | WEFT_RIGHT_WRITE | WEFT_RIGHT_ATOMIC
};

_Static_assert((int)WEFT_RIGHT_READ == RIGHT_READ && (int)WEFT_RIGHT_WRITE == RIGHT_WRITE &&
		       (int)WEFT_RIGHT_ATOMIC == RIGHT_ATOMIC && (int)WEFT_RIGHT_ONCE == RIGHT_ONCE,
	       "rights");
_Static_assert(sizeof(struct weft_key) == KEY_BYTES_MAX, "the size of a key");
_Static_assert(sizeof(struct weft_page) == sizeof(struct page) &&
		       offsetof(struct weft_page, length) == offsetof(struct page, length) &&
		       WEFT_SEGMENTS_MAX == PAGES_MAX,
	       "lists of pages");

static int check_rights(unsigned int rights, unsigned int allowed)
{
	if (rights & ~(unsigned int)(REGION_RIGHTS | WEFT_RIGHT_ONCE))
		return fail(-EOPNOTSUPP, "weft %s lacks the rights %#x", weft_version(), rights);
	return rights & ~allowed ? fail(-EINVAL, "WEFT_RIGHT_ONCE is for grants") : 0;
}

static int read_pinning(uint32_t flags, enum pinning *pinning)
{
	const uint32_t both = WEFT_REGION_PINNED | WEFT_REGION_UNPINNED;

	if (flags & ~(both | WEFT_REGION_STREAMED | WEFT_REGION_UNFLUSHED | WEFT_REGION_DMA_BUF))
		return fail(-EOPNOTSUPP, "weft %s lacks the flags %#x", weft_version(), flags);
	if (flags & WEFT_REGION_DMA_BUF)
		flags |= WEFT_REGION_PINNED;
	if ((flags & both) == both)
		return fail(-EINVAL, "a region cannot be both pinned and unpinned");
	if (flags & both)
		*pinning = flags & WEFT_REGION_PINNED ? PINNING_REQUIRED : PINNING_NEVER;
	return 0;
}

static int read_spec(struct region_spec *spec, const struct engine *engine,
		     const struct weft_region_options *theirs)
{
	struct weft_region_options options;
	struct steering steering = { 0 };
	int rc = options_read(&options, sizeof(options), theirs);

	if (rc == 0)
		rc = read_pinning(options.flags, &spec->pinning);
	if (rc == 0)
		rc = memory_read_spec(spec, &options);
	if (rc == 0)
		rc = steering_set_names(&steering, &engine->setup, options.ports);
	spec->ports = steering_ports(&steering, &engine->setup, engine->registry.fabric);
	return rc;
}

int weft_region_register(struct weft_engine *engine, void *base, size_t length, unsigned int rights,
			 const struct weft_region_options *options, struct weft_region **region)
{
	struct engine *found = engine_get(to_handle(engine));
	struct region_spec spec = { .rights = rights, .pinning = PINNING_IF_POSSIBLE };
	uint64_t handle = 0;
	int rc = found ? check_rights(rights, REGION_RIGHTS) : -EBADF;

	buffer_set(&spec.memory, base, length);
	if (rc == 0)
		rc = region ? read_spec(&spec, found, options) : refuse_null("region");
	if (rc == 0 && !span_is_valid(base, length))
		rc = fail(-EINVAL, "the region of %zu bytes is NULL or impossibly long", length);
	if (rc == 0 && spec.is_streamed)
		mirrors_reap();
	if (rc == 0)
		rc = region_register(&found->registry, &spec, &handle);
	if (found)
		engine_put(found);
	if (region)
		*region = to_opaque(handle);
	return rc;
}

static int find_grantee(struct remote remote, struct grantee *grantee)
{
	uint64_t endpoint = to_handle(remote.target);
	struct membership ranks = { .size = 1 };

	*grantee = (struct grantee){ handle_lane(endpoint, remote.kind), endpoint, remote.peer };
	if (!grantee->lane ||
	    (remote.kind == HANDLE_COMM && query_membership(endpoint, &ranks) < 0))
		return handle_refuse(remote.kind);
	if (remote.peer < 0 || remote.peer >= ranks.size)
		return fail(-EINVAL, "there is no rank %d in a communicator of %d", remote.peer,
			    ranks.size);
	return 0;
}

int remote_grant(struct remote remote, struct weft_region *region, const struct weft_page *pages,
		 size_t page_count, unsigned int rights, struct weft_grant **grant)
{
	struct grantee grantee;
	uint64_t handle = 0;
	int rc = find_grantee(remote, &grantee);

	if (rc == 0)
		rc = check_rights(rights, REGION_RIGHTS | WEFT_RIGHT_ONCE);
	if (rc == 0)
		rc = grant ? pages_check(pages, page_count) : refuse_null("grant");
	if (rc == 0)
		rc = region_grant(to_handle(region), &grantee, (const struct page *)pages,
				  page_count, rights, &handle);
	if (grant)
		*grant = to_opaque(handle);
	return rc;
}

static int export_key(const void *opaque, enum handle_kind kind, struct weft_key *exported)
{
	struct key key;
	int rc = region_key(to_handle(opaque), kind, &key);

	if (rc < 0)
		return rc;
	return exported ? key_encode(&key, exported->bytes) : refuse_null("key");
}

int weft_region_key(struct weft_region *region, struct weft_key *key)
{
	return export_key(region, HANDLE_REGION, key);
}

int weft_grant_key(struct weft_grant *grant, struct weft_key *key)
{
	return export_key(grant, HANDLE_GRANT, key);
}

static int withdraw(const void *opaque, enum handle_kind kind,
		    const struct weft_op_options *options, struct weft_request **request)
{
	struct transfer_call call = { .target = opaque, .kind = kind, .operation = OP_WITHDRAW };

	return transfer_post_any(&call, options, request);
}

static int withdraw_and_wait(const void *opaque, enum handle_kind kind)
{
	struct weft_request *request = NULL;
	int rc = transfer_may_block();

	if (rc == 0)
		rc = withdraw(opaque, kind, NULL, &request);
	return transfer_wait_if_posted(rc, &request, NULL);
}

int weft_region_deregister(struct weft_region *region)
{
	bool has_mirror = memory_has_mirror(region);
	int rc = withdraw_and_wait(region, HANDLE_REGION);

	/* Other regions are spared this, since it may wait for the GPU. */
	if (rc == 0 && has_mirror)
		mirrors_reap();
	return rc;
}

int weft_region_ideregister(struct weft_region *region, const struct weft_op_options *options,
			    struct weft_request **request)
{
	return withdraw(region, HANDLE_REGION, options, request);
}

int weft_grant_revoke(struct weft_grant *grant)
{
	return withdraw_and_wait(grant, HANDLE_GRANT);
}

int weft_grant_irevoke(struct weft_grant *grant, const struct weft_op_options *options,
		       struct weft_request **request)
{
	return withdraw(grant, HANDLE_GRANT, options, request);
}
