"""The `pretrained` component: an encoder that derives a controller from the data, and its training."""
