load_from:
  - python_module:
      module_name: forecast_pipeline.definitions
      attribute: defs
      location_name: forecast_pipeline.definitions
