#include "parts.h"

#include "text.h"

enum {
	VALUE_TEXT_MAX = 8192
};

void settings_describe(json_t *report, struct weft_config *config)
{
	struct weft_config_key key = WEFT_CONFIG_KEY_INIT;
	json_t *settings = json_object();

	for (unsigned int index = 0; weft_config_describe(index, &key) == 0; index++) {
		char value[VALUE_TEXT_MAX] = "", origin[WEFT_ORIGIN_MAX] = "";

		weft_config_get(config, key.name, value, sizeof(value));
		weft_config_get_origin(config, key.name, origin, sizeof(origin));
		json_object_set_new(settings, key.name,
				    json_pack("{so so}", "value", text_to_json(value), "origin",
					      text_to_json(origin)));
	}
	json_object_set_new(report, "settings", settings);
}
