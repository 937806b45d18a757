#pragma once

namespace linwise::frameworks {

// Offers the kernels that put results in a framework's own form.
void offer_conversions();

}  // namespace linwise::frameworks
